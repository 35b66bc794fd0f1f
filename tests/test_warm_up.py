"""A kernel that is first compiled during a call holds every other call up for seconds."""

import subprocess
import sys
from pathlib import Path

import pytest
from speech import world_of

# In a process of its own, since other tests compile kernels too.
CALLS = """
import gc, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from speech import PHRASE, WORDS
from sayso.daemon.attempt import Attempt
from sayso.daemon.warm_up import warm_up
from sayso.daemon.enrolment import enrol
from sayso.daemon.policy import Policy
from sayso.models.replay import was_heard
from sayso.models.voiceprint import Voiceprint
from sayso.models.world import World
from sayso.tools.audio import encode
from sayso.tools.voices import say

def compiled():
    kernels = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {f"{kernel.__name__}{signature}" for kernel in kernels for signature in kernel.signatures}

def stored(phrase):
    return Voiceprint.from_bytes(enrol(world, phrase, [say(1, phrase, n) for n in range(3)]).voiceprint.to_bytes())

world = World.load(sys.argv[1])
warm_up(world)
before = compiled()
for words in ([PHRASE], WORDS, [""]):
    voiceprints = [stored(word) for word in words]
    for encoding in ("s16le", "ulaw"):
        attempt = Attempt(world, voiceprints, Policy(), encoding)
        attempt.feed(encode(np.pad(say(1, " ".join(words), 5), 9000), encoding))
        verdict = attempt.conclude()
        assert was_heard(verdict.fingerprint, [verdict.fingerprint])
assert before
print(*compiled() - before, sep="\\n")
"""


@pytest.mark.parametrize("kind", ["builtin", "trained", "paper"])
def test_no_kernel_is_compiled_once_the_daemon_is_ready(kind, tmp_path):
    (tmp_path / "world").write_bytes(world_of(kind).data)
    command = [sys.executable, "-c", CALLS, tmp_path / "world"]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
