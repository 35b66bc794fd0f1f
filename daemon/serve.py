"""Starts the daemon, and stops it."""

import gc
import os
import resource
import signal
import sys
from contextlib import suppress

from threadpoolctl import threadpool_limits

from sayso.daemon import scoring_process, systemd
from sayso.daemon.logs import log, start_logging
from sayso.daemon.metrics import Metrics
from sayso.daemon.service.context import Service
from sayso.daemon.settings import Settings
from sayso.daemon.store.engines import describe
from sayso.daemon.store.opening import open_store, sole_use
from sayso.daemon.transport.listener import listening
from sayso.daemon.transport.loop import Loop
from sayso.daemon.warm_up import compile_apart, warm_up
from sayso.models.world import World


def serve(settings: Settings) -> None:
    """Run in the main thread until SIGTERM or SIGINT, and then until the work in hand is answered."""
    start_logging(settings.log_level)
    compile_apart(settings.world)
    world = World.load(settings.world)
    warm_up(world)
    _tune_process()
    gc.freeze()  # or each full collection would walk numba's objects, with calls waiting
    scoring = scoring_process.start(world, settings.cores - 1)
    os.umask(0o077)  # the only way to give an ipc socket its permissions from the start
    with sole_use(settings), open_store(settings, create=True) as store:
        log.info("starting", extra={"fields": {"store": describe(store.engine), "world": world.id}})
        service = Service(settings, store, world)
        gc.freeze()  # and the store's
        metrics = Metrics(settings.metrics_port, service) if settings.metrics_port else None
        with listening(settings.endpoints) as listeners:
            loop = Loop(service, listeners.values(), metrics, scoring)
            _stop_on_signals(loop)
            log.info("ready", extra={"fields": {"endpoints": list(listeners)}})
            systemd.notify("READY=1")
            loop.run()
    log.info("stopped")


def _stop_on_signals(loop: Loop) -> None:
    def stop(*_: object) -> None:
        systemd.notify("STOPPING=1")
        loop.stop()

    signal.set_wakeup_fd(loop.mailbox.wakeup_fd, warn_on_full_buffer=False)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)


def _tune_process() -> None:
    threadpool_limits(1)  # the products are small, and idle BLAS threads spin
    sys.setswitchinterval(0.0002)  # how long a worker may keep the GIL from the loop
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # a PBX makes a connection for each call
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
