"""A daemon in a process of its own, on state that is thrown away, and what Linux counts for it."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sayso.client import Client
from sayso.daemon.settings import Settings, load_settings
from sayso.dsp.refusal import Refusal
from sayso.tools.bench.options import Options

PATIENCE_SECONDS = 60

_SAYSO = [sys.executable, "-P", "-c", "from sayso.tools.cli import main; main(prog_name='sayso')"]
_START_SECONDS = 600  # a first start compiles the kernels
# A benchmark crowds months of calls into seconds. Failures are still counted and stored, but never stop the work.
_UNCAPPED = {"lockout_attempts": 10**9, "updates_per_day": 10**9, "max_calls_per_client": 10**6}


@dataclass(frozen=True)
class Daemon:
    pid: int
    folder: Path  # scratch space, which holds the state
    settings: Settings
    client: Client
    ready_s: float

    def stop(self) -> None:
        """Leave its state to another daemon."""
        os.kill(self.pid, signal.SIGKILL)
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, [self.pid, *_children(self.pid)]))

    def resident_mb(self) -> float:
        return resident_mb(self.pid)


def cpu_seconds(pid: int) -> float:
    """User and system time of every thread."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sayso-bench-") as name:
        yield Path(name)


@contextmanager
def running_daemon(options: Options, *, tcp: str = "", cold: bool = False, **chosen: object) -> Iterator[Daemon]:
    """`chosen` are settings. A `cold` start finds no compiled kernels."""
    if sys.platform != "linux":
        raise Refusal("unsupported", "The benchmarks read the daemon's CPU time and memory from Linux's /proc.")
    with scratch_folder() as folder:
        endpoint, log = f"ipc://{folder}/sayso.sock", folder / "daemon.log"
        given = {"state": folder / "state", "listen": f"{endpoint},{tcp}" if tcp else endpoint, "world": options.world}
        given |= {"second_opinion": options.second_opinion, "cores": options.cores}
        variables = {
            f"SAYSO_{name.upper()}": str(value)
            for name, value in (_UNCAPPED | given | chosen).items()
            if value is not None
        }
        kernels = {"NUMBA_CACHE_DIR": str(folder / "kernels")} if cold else {}
        started = time.perf_counter()
        with running(["serve"], variables | kernels, log) as (pid, _):
            ready_s = time.perf_counter() - started
            with Client(endpoint, timeout=PATIENCE_SECONDS) as client:
                yield Daemon(pid, folder, load_settings(environ=variables), client, ready_s)


@contextmanager
def running(arguments: list[str], variables: dict[str, str], log: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A `sayso` server that has started: its process id, and the `ready` event of its log."""
    with log.open("wb") as output:
        process = subprocess.Popen([*_SAYSO, *arguments], env=_environment() | variables, stdout=output, stderr=output)
    try:
        yield process.pid, _await_ready(process, arguments[0], log)
    finally:
        process.kill()  # its state is about to be deleted, so there is nothing to drain for
        process.wait()


def run_sayso(*arguments: object, endpoint: str = "") -> float:
    """The seconds that a command takes, from the start of its process."""
    environment = _environment() | {"SAYSO_ENDPOINT": endpoint}
    started = time.perf_counter()
    done = subprocess.run([*_SAYSO, *map(str, arguments)], env=environment, capture_output=True, text=True, check=False)
    is_verdict = arguments[0] == "verify" and done.returncode in (1, 3)
    if done.returncode and not is_verdict:
        raise Refusal("bench_failed", f"`sayso {arguments[0]}` failed: {_last_line(done.stderr)}")
    return time.perf_counter() - started


def _environment() -> dict[str, str]:
    """The operator's own settings could point at a store in use."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}


def _await_ready(process: subprocess.Popen[bytes], command: str, log: Path) -> dict[str, Any]:
    deadline = time.monotonic() + _START_SECONDS
    while not (line := re.search(r'^.*"event": "ready".*\n', log.read_text(), re.MULTILINE)):
        if process.poll() is not None or time.monotonic() > deadline:
            raise Refusal("bench_failed", f"`sayso {command}` did not start: {_last_line(log.read_text())}")
        time.sleep(0.01)
    return dict(json.loads(line[0]))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
