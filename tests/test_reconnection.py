"""A lost connection fails the requests that were on it, and no others, however late the program looks."""

import asyncio
import time

import pytest
from daemons import PATIENCE, enrol, own_take, refusal

from sayso.client import AsyncClient, SaysoError


def be_busy():
    """Read nothing for long enough that libzmq connects again and the replies queue up behind its report."""
    time.sleep(0.5)


@pytest.fixture
def restartable(start_daemon):
    """A daemon that knows alice, and a way to kill it and start another at its endpoint."""
    daemons = [start_daemon()]
    with daemons[0].client() as client:
        enrol(client, "alice")

    def restart():
        daemons[-1].kill()
        daemons.append(start_daemon(state=daemons[0].settings.state))
        be_busy()

    return daemons[0], restart


def test_a_restart_fails_the_blocking_clients_live_calls_alone(restartable):
    daemon, restart = restartable
    with daemon.client() as client, daemon.client() as idle:
        idle.health()
        finished, cancelled, waiting = (client.stream("alice") for _ in range(3))
        waiting.opened()
        restart()
        finished.end()
        cancelled.cancel()
        be_busy()
        assert [refusal(call.finish) for call in (finished, cancelled, waiting)] == ["connection_lost"] * 3
        assert client.verify("alice", own_take(3)).decision == "accept"
        assert idle.verify("alice", own_take(4)).decision == "accept"


async def after_a_restart(endpoint, restart):
    async with AsyncClient(endpoint, timeout=PATIENCE) as client, AsyncClient(endpoint, timeout=PATIENCE) as unused:
        call = await client.stream("alice")
        await call.opened()
        restart()
        await call.cancel()
        be_busy()
        results = [await client.verify("alice", own_take(3)), await unused.verify("alice", own_take(4))]
        with pytest.raises(SaysoError) as raised:
            await call.finish()
        return [result.decision for result in results], raised.value.reason


def test_a_restart_fails_the_asyncio_clients_live_calls_alone(restartable):
    daemon, restart = restartable
    assert asyncio.run(after_a_restart(daemon.endpoint, restart)) == (["accept", "accept"], "connection_lost")
