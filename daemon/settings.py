"""The daemon's settings: flags, over SAYSO_* variables, over one TOML file, over the defaults."""

import difflib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, inspect

from sayso.client.endpoint import default_state, local_endpoint
from sayso.client.errors import SaysoError
from sayso.client.settings import endpoints_from, path_from, read_config
from sayso.dsp.refusal import Refusal

_TRUTH = {"yes": "true", "on": "true", "no": "false", "off": "false"}  # msgspec reads true, false, 1 and 0 itself
_NOT_SETTINGS = {"SAYSO_CONFIG", "SAYSO_ENDPOINT", "SAYSO_KEY"}

_Endpoints = Annotated[
    tuple[Annotated[str, Meta(pattern="^(ipc|tcp)://")], ...],
    Meta(description="one or more of ipc://PATH and tcp://ADDRESS:PORT"),
]
_Url = Annotated[str, Meta(pattern="^(postgres(ql)?://|$)", description="a postgresql:// URL, or left out for SQLite")]


@dataclass(frozen=True)
class Settings:
    state: Path = field(default_factory=default_state)
    listen: _Endpoints = ()  # none: a socket in the state folder
    world: Path | None = None  # for new enrolments; None: the built-in model
    second_opinion: str = ""  # a speaker model in ONNX: a file, a folder, or a name on the Hugging Face hub
    store: _Url = field(default="", repr=False)  # a postgresql:// URL; "": SQLite in the state folder
    key_file: Path | None = None  # None: store.key in the state folder

    false_accept_rate: Annotated[float, Meta(ge=0.0001, le=0.1)] = 0.01
    self_calibrate: bool = True  # set the thresholds from the enrolled speakers
    adapt: Literal["auto", "confirm", "off"] = "auto"  # confirm: an update waits for the application
    updates_per_day: Annotated[int, Meta(ge=1, le=10**9)] = 3  # for each voiceprint
    lockout_attempts: Annotated[int, Meta(ge=0, le=10**9)] = 5  # failures in a row that lock a speaker; 0: none
    lockout_seconds: Annotated[float, Meta(ge=0.001, le=86_400)] = 60.0  # the first lock; each failure doubles it
    prompt_seconds: Annotated[float, Meta(ge=0.001, le=3600)] = 120.0
    call_seconds: Annotated[float, Meta(ge=0.001, le=86_400)] = 1800.0  # for a call's attempts, and to vouch for it
    require_issued_prompts: bool = False  # refuse word sequences that the daemon did not draw
    require_consent: bool = False
    retention_days: Annotated[float, Meta(ge=0, le=36_500)] = 0.0  # erase speakers unused this long; 0: never
    audit_days: Annotated[float, Meta(ge=0, le=36_500)] = 0.0  # drop older audit entries; 0: keep them

    cores: Annotated[int, Meta(ge=1, le=16)] = 1  # on which streamed verifications are scored
    max_calls: Annotated[int, Meta(ge=1, le=10**6)] = 2000
    max_calls_per_client: Annotated[int, Meta(ge=1, le=10**6)] = 1024
    idle_seconds: Annotated[float, Meta(ge=0.1, le=3600)] = 20.0
    drain_seconds: Annotated[float, Meta(ge=0, le=3600)] = 5.0  # how long live calls may go on after SIGTERM

    metrics_port: Annotated[int, Meta(ge=0, le=65_535)] = 0  # on 127.0.0.1; 0: no metrics
    log_level: Literal["info", "debug", "warning", "error"] = "info"

    @property
    def endpoints(self) -> tuple[str, ...]:
        return self.listen or (local_endpoint(self.state),)

    @property
    def key_path(self) -> Path:
        return self.key_file or self.state / "store.key"

    @property
    def database(self) -> str | Path:
        """A PostgreSQL URL, or the path of the SQLite file."""
        return self.store or self.state / "sayso.db"


_FIELDS = {setting.name: setting.type for setting in fields(Settings)}


def load_settings(config: str | Path | None = None, environ: Mapping[str, str] = os.environ, **flags: Any) -> Settings:
    """Read the file `config` (or else SAYSO_CONFIG), the variables and the flags. A flag of None or () is unset."""
    values: dict[str, Any] = {}
    if config := config or environ.get("SAYSO_CONFIG"):
        values |= _from_file(Path(config))
    values |= _from_variables(environ)
    for name, value in flags.items():
        if value is not None and value != ():
            values[name] = _convert(name, value, f"--{name.replace('_', '-')}", Path())
    if "listen" not in values and environ.get("SAYSO_ENDPOINT", "").startswith("ipc://"):
        values["listen"] = (environ["SAYSO_ENDPOINT"],)  # where this user's clients will look
    return Settings(**values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = read_config(path)
    except SaysoError as error:
        raise Refusal(error.reason, error.message) from None
    values = {}
    for key, value in table.items():
        if isinstance(value, dict):
            raise Refusal("bad_settings", f"{path}: settings stand at the top level. Remove the line [{key}].")
        if key not in _FIELDS:
            close = _closest(key, 0.6)
            hint = f"Did you mean {close}?" if close else f"The settings are {', '.join(_FIELDS)}."
            raise Refusal("bad_settings", f"{path}: there is no setting {key!r}. {hint}")
        values[key] = _convert(key, value, f"{path}: {key}", path.parent)
    return values


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for variable, value in environ.items():
        if not variable.startswith("SAYSO_") or variable in _NOT_SETTINGS or not value:
            continue
        name = variable.removeprefix("SAYSO_").lower()
        if name in _FIELDS:
            values[name] = _convert(name, value, variable, Path())
        elif close := _closest(name, 0.75):  # one that is like no setting may be another program's
            raise Refusal("bad_settings", f"There is no setting {variable}. Did you mean SAYSO_{close.upper()}?")
    return values


def _closest(name: str, likeness: float) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), _FIELDS, 1, likeness)), None)


def _convert(name: str, value: Any, where: str, folder: Path) -> Any:
    """A setting's value from TOML or from text. A relative path starts at `folder`."""
    kind, text = _FIELDS[name], str(value).strip()
    if kind in (Path, Path | None):
        if isinstance(value, str | Path) and text:
            return path_from(text, folder)
        raise Refusal("bad_settings", f"{where} must be a path, not {text!r}.")
    plain: object = text.lower()
    if kind is bool:
        plain = _TRUTH.get(text.lower(), plain)
    elif kind is _Endpoints:
        plain = endpoints_from(value)
    elif kind is str:  # a path, or else a name
        plain = str(path) if text and (path := path_from(text, folder)).exists() else text
    elif kind is _Url:
        plain = text
    else:
        with suppress(ValueError):  # msgspec takes only JSON's numbers, and people type .5 and 1_000
            plain = float(text)
    try:
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError:
        given = "" if kind is _Url else f", not {text!r}"  # a URL may hold a password
        raise Refusal("bad_settings", f"{where} must be {_describe(kind)}{given}.") from None


def _describe(kind: Any) -> str:
    match inspect.type_info(kind):
        case inspect.Metadata(extra_json_schema={"description": str(description)}):
            return description
        case inspect.IntType(ge=least, le=most):
            return f"a whole number from {least} to {most}"
        case inspect.FloatType(ge=least, le=most):
            return f"a number from {least} to {most}"
        case inspect.LiteralType(values=choices):
            return f"one of {', '.join(sorted(map(str, choices)))}"
        case _:
            return "true or false"
