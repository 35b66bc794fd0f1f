"""Daemons, stores and database servers that the tests share. Imports are late, so that other tests start quickly."""

import contextlib
import importlib.util
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest
from needs import need


def pytest_addoption(parser):
    parser.addoption("--kill-rounds", type=int, default=3, help="how many times the durability test kills a daemon")


@contextlib.contextmanager
def daemon_starter():
    from daemons import Daemon

    started = []

    def start(*, ready=True, **settings):
        folder = Path(tempfile.mkdtemp(prefix="sayso-"))  # pytest's folders can be too long for a socket's path
        started.append((Daemon(folder, **settings), folder))
        return started[-1][0].wait_ready() if ready else started[-1][0]

    logs = []
    try:
        yield start
    finally:
        for daemon, _ in started:
            daemon.kill()
            logs.append(daemon.log())
        for _, folder in started:
            shutil.rmtree(folder)
    assert not [log for log in logs if "Traceback" in log]


@pytest.fixture
def start_daemon():
    """Starts a daemon with the settings given, and ends it after the test."""
    with daemon_starter() as start:
        yield start


@pytest.fixture(scope="session")
def daemon():
    """A daemon with the default settings. Tests keep to speakers of their own."""
    with daemon_starter() as start:
        yield start()


@pytest.fixture
def client(daemon):
    with daemon.client() as connected:
        yield connected


@pytest.fixture
def speaker():
    return f"speaker-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def postgres():
    from postgres import Postgres, find_programs

    need(find_programs(), "PostgreSQL is not installed")
    need(importlib.util.find_spec("psycopg"), "psycopg is not installed")
    server = Postgres(find_programs())
    yield server
    server.remove()


@pytest.fixture
def postgres_url(postgres):
    with postgres.new_database() as url:
        yield url


@pytest.fixture(scope="session")
def builtin_world():
    from sayso.models.world import World

    return World.builtin()


@pytest.fixture
def open_direct(tmp_path, builtin_world):
    """Opens the store in a folder of the test's, with no daemon in between."""
    from direct import DirectClient

    from sayso.daemon.settings import load_settings

    with contextlib.ExitStack() as stack:

        def open_client(folder="state", world=builtin_world, **settings):
            opened = DirectClient(load_settings(environ={}, state=tmp_path / folder, **settings), world)
            return stack.enter_context(contextlib.closing(opened))

        yield open_client


@pytest.fixture(params=["sqlite", "postgresql"])
def direct(request, open_direct):
    """An empty store, on each database in turn."""
    return open_direct(store=request.getfixturevalue("postgres_url") if request.param == "postgresql" else None)
