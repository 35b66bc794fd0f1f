"""`sayso keys`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.client.roles import ROLES
from sayso.tools.cli.options import FILE, with_settings
from sayso.tools.cli.output import local_time, report, report_rows

if TYPE_CHECKING:
    from sayso.daemon.settings import Settings


@click.group()
def keys() -> None:
    """Say which clients may connect over TCP, and which tokens the gateway takes.

    Run these as the daemon's user, on its machine. They take effect at once.
    """


@keys.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(ROLES),
    default="verify",
    help="verify (the default) gets decisions without scores; enrol may also enrol; backoffice may also "
    "unlock, delete and read the audit trail; admin may do anything.",
)
@click.option("--out", type=FILE, help="The key file to write. Default: NAME.key.")
@click.option("--token", "as_token", is_flag=True, help="Make a bearer token for the gateway, not a key file.")
@with_settings
def add(settings: Settings, name: str, role: str, out: Path | None, as_token: bool, as_json: bool) -> None:
    """Make a key file for a client, or a token."""
    from sayso.daemon.admin.keys import add_key, add_token

    if as_token:
        if out:
            raise click.UsageError("A token is shown, not written to a file. Leave out --out.")
        token = add_token(settings, name, role)
        lines = f"The {role} token '{name}' is shown only this once. Send it as `Authorization: Bearer TOKEN`.", token
        report(as_json, {"name": name, "role": role, "token": token}, *lines)
        return
    out = out or Path(f"{name.replace('/', '_')}.key")
    add_key(settings, name, role, out)
    report(
        as_json,
        {"name": name, "role": role, "file": str(out)},
        f"Wrote the {role} key '{name}' to {out}, for the daemon whose state is in {settings.state}.",
        "It is a secret: move it to the client, and set SAYSO_KEY there to its path.",
    )


@keys.command("list")
@with_settings
def list_all(settings: Settings, as_json: bool) -> None:
    """List the keys and tokens."""
    from sayso.daemon.admin.keys import list_keys

    report_rows(
        as_json,
        list_keys(settings),
        ("name", "role", "kind", "added"),
        lambda key: (key.name, key.role, "token" if key.is_token else "key", local_time(key.added_at)),
        "There are no keys. `sayso keys add NAME` makes one.",
    )


@keys.command()
@click.argument("name")
@with_settings
def revoke(settings: Settings, name: str, as_json: bool) -> None:
    """Shut a key or token out, on open connections too."""
    from sayso.daemon.admin.keys import revoke_key

    revoke_key(settings, name)
    report(as_json, {"name": name}, f"Revoked the key '{name}'.")
