"""`sayso serve`."""

import shlex
import sys
from typing import Any

import click

from sayso.tools.cli.options import FILE, settings_options
from sayso.tools.cli.output import tell


@click.command()
@click.option(
    "--listen",
    multiple=True,
    metavar="ENDPOINT",
    help="ipc://PATH or tcp://ADDRESS:PORT; may be repeated. Default: a socket in the state folder.",
)
@click.option("--world", type=FILE, help="A model from `sayso world train`. Default: the built-in one.")
@click.option("--second-opinion", metavar="MODEL", help="A speaker model in ONNX: a file, a folder or a hub name.")
@click.option("--false-accept-rate", metavar="RATE", help="The share of impostors to let in, at most (0.01).")
@click.option("--cores", metavar="N", help="Score calls on this many cores (1).")
@click.option("--metrics-port", metavar="PORT", help="Serve Prometheus metrics on this port of 127.0.0.1.")
@settings_options
def serve(**flags: Any) -> None:
    """Run the daemon, until Ctrl-C or SIGTERM.

    No flag is needed. Every setting can also come from a TOML file, or from a variable such as SAYSO_STATE.
    """
    from sayso.client.settings import configured_endpoint
    from sayso.daemon.settings import load_settings

    settings = load_settings(**flags)
    if sys.stderr.isatty():  # elsewhere, stderr holds the JSON log alone
        tell('Starting; the first start also compiles, and takes longer. Wait for the line with "ready".', err=True)
        if configured_endpoint() not in settings.endpoints:
            tell(f"For other commands: export SAYSO_ENDPOINT={shlex.quote(settings.endpoints[0])}", err=True)

    from sayso.daemon import serve as daemon

    daemon.serve(settings)
