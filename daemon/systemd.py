"""The sd_notify protocol: a datagram to the socket that a service manager names, if there is one."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            abstract_or_path = "\0" + address[1:] if address.startswith("@") else address
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, abstract_or_path)


def feed_watchdog() -> None:
    if "WATCHDOG_USEC" in os.environ:
        notify("WATCHDOG=1")
