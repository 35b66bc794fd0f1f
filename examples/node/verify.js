// Streams one call to a sayso daemon, following docs/protocol.md.
//
//   npm install
//   node verify.js SPEAKER FILE [PHRASE]      FILE is 8 kHz audio with no header: .ulaw, .alaw or .sln
//
// Reads SAYSO_ENDPOINT, and SAYSO_KEY for tcp://. Prints the result, and exits as `sayso verify` does.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { extname } from "node:path";
import { decode, encode } from "@msgpack/msgpack";
import { Dealer } from "zeromq";

const VERSION = 1;
const AUDIO_MARK = Buffer.from([0xc1]);
const CHUNK_BYTES = 320;
const TIMEOUT_MS = 10_000;
const ENCODINGS = { ".ulaw": "ulaw", ".alaw": "alaw", ".sln": "s16le" };
const EXIT_STATUS = { accept: 0, reject: 1, undecided: 3 };

function connect(endpoint) {
  const socket = new Dealer({ linger: 0, sendTimeout: TIMEOUT_MS, receiveTimeout: TIMEOUT_MS });
  if (endpoint.startsWith("tcp://")) {
    if (!process.env.SAYSO_KEY) throw new Error("tcp:// needs SAYSO_KEY, the path of a client key file.");
    const key = JSON.parse(readFileSync(process.env.SAYSO_KEY, "utf8"));
    socket.curveServerKey = key.server_key;
    socket.curvePublicKey = key.public_key;
    socket.curveSecretKey = key.secret_key;
  }
  socket.connect(endpoint);
  return socket;
}

async function verify(socket, fields, audio) {
  const id = randomBytes(16);
  await socket.send(encode([VERSION, id, "open", fields]));
  for (let start = 0; start < audio.length; start += CHUNK_BYTES) {
    await socket.send(Buffer.concat([AUDIO_MARK, id, audio.subarray(start, start + CHUNK_BYTES)]));
  }
  await socket.send(encode([VERSION, id, "finish", {}]));

  for await (const [frame] of socket) {
    const [replyId, kind, reply] = decode(frame);
    if (replyId === null || !id.equals(replyId)) continue;
    if (kind === "ok") return reply;
    if (kind === "error") throw new Error(`${reply.reason}: ${reply.message}`);
  }
}

const [speaker, file = "", phrase] = process.argv.slice(2);
const endpoint = process.env.SAYSO_ENDPOINT ?? `ipc://${homedir()}/.local/state/sayso/sayso.sock`;
try {
  const encoding = ENCODINGS[extname(file)];
  if (!encoding) throw new Error("Usage: node verify.js SPEAKER FILE.ulaw|FILE.alaw|FILE.sln [PHRASE]");
  const result = await verify(connect(endpoint), { speaker, encoding, ...(phrase && { phrase }) }, readFileSync(file));
  console.log(JSON.stringify(result));
  process.exitCode = EXIT_STATUS[result.decision];
} catch (error) {
  console.error(error.code === "EAGAIN" ? `No answer from ${endpoint}.` : error.message);
  process.exitCode = 2;
}
