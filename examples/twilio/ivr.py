"""A Twilio voice application that enrols callers and then verifies them, through a sayso gateway.

    pip install aiohttp twilio
    GATEWAY_TOKEN=... TWILIO_AUTH_TOKEN=... python ivr.py GATEWAY_URL GATEWAY_PUBLIC_URL OWN_PUBLIC_URL PORT

The token needs the role enrol. Point the Twilio number's voice webhook at OWN_PUBLIC_URL/verify.
"""

import os
import sys
from urllib.parse import urlencode

from aiohttp import ClientError, ClientSession, ClientTimeout, web
from twilio.request_validator import RequestValidator
from twilio.twiml.voice_response import VoiceResponse

GATEWAY_URL, GATEWAY_PUBLIC_URL, OWN_PUBLIC_URL, PORT = sys.argv[1:]
PHRASE = "my voice is my password"
routes = web.RouteTableDef()


async def sayso(method, path, **fields):
    """The gateway's answer. Any failure gives one that accepts nobody."""
    headers = {"Authorization": f"Bearer {os.environ['GATEWAY_TOKEN']}"}
    try:
        async with ClientSession(headers=headers, timeout=ClientTimeout(10)) as session:
            return await (await session.request(method, f"{GATEWAY_URL}/v1{path}", json=fields or None)).json()
    except ClientError, TimeoutError:
        return {}


def listen(call, cue, **parameters):
    """Speak the cue, stream the caller's answer to the gateway, and come back for the result."""
    if "ticket" not in call:
        return to_agent()
    twiml = VoiceResponse()
    twiml.say(cue)
    stream = twiml.connect().stream(url=f"{GATEWAY_PUBLIC_URL.replace('https', 'wss', 1)}/v1/media/twilio")
    for name, value in {"ticket": call["ticket"], **parameters}.items():
        stream.parameter(name=name, value=value)
    twiml.redirect(f"/result?{urlencode({'id': call['id']})}")
    return twiml


def say(text):
    twiml = VoiceResponse()
    twiml.say(text)
    return twiml


def to_agent():
    twiml = say("I will put you through to an agent.")
    twiml.enqueue("agents")
    return twiml


@routes.post("/enrol")
async def enrol(request):
    """Redirect a caller here only when you know who they are by other means: caller ID can be forged."""
    form = await request.post()
    consent = f"by telephone, call {form['CallSid']}"
    call = await sayso("POST", "/calls", speaker=form["From"], kind="enroll", phrase=PHRASE, consent=consent)
    return listen(call, f"After each beep, say: {PHRASE}.", beep="true")


@routes.post("/verify")
async def verify(request):
    form = await request.post()
    call = await sayso("POST", "/calls", speaker=form["From"], phrase=PHRASE, call=form["CallSid"])
    return listen(call, f"Please say: {PHRASE}.")


@routes.post("/result")
async def result(request):
    call = await sayso("GET", f"/calls/{request.query['id']}?wait=5")
    verdict = call.get("result") or {}
    if call.get("enrolled"):
        return say("Thank you. Your voice is enrolled.")
    if verdict.get("decision") == "accept":
        return say("Thank you. You are verified.")  # your service starts here
    is_silent = verdict.get("reason") == "no_speech"  # which uses no attempt, so asking again would never end
    return await verify(request) if verdict.get("ask_again") and not is_silent else to_agent()


@web.middleware
async def twilio_only(request, handler):
    """Check Twilio's signature, and send the handler's TwiML."""
    validator = RequestValidator(os.environ["TWILIO_AUTH_TOKEN"])
    signature = request.headers.get("X-Twilio-Signature", "")
    if not validator.validate(OWN_PUBLIC_URL + request.raw_path, await request.post(), signature):
        raise web.HTTPForbidden
    return web.Response(text=str(await handler(request)), content_type="text/xml")


application = web.Application(middlewares=[twilio_only])
application.add_routes(routes)
web.run_app(application, host="127.0.0.1", port=int(PORT))
