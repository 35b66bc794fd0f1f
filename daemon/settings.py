"""The daemon's settings: flags, over SAYSO_* variables, over one TOML file, over the defaults."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from sayso.client.endpoint import default_state, local_endpoint
from sayso.dsp.refusal import Refusal

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_NOT_SETTINGS = {"SAYSO_CONFIG", "SAYSO_ENDPOINT", "SAYSO_KEY"}


def _within(default: float, least: float, most: float) -> Any:
    return field(default=default, metadata={"range": (least, most)})


def _one_of(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Settings:
    state: Path = field(default_factory=default_state)
    listen: tuple[str, ...] = ()  # none: a socket in the state folder
    world: Path | None = None  # for new enrolments; None: the built-in model
    store: str = field(default="", repr=False)  # a postgresql:// URL; "": SQLite in the state folder
    key_file: Path | None = None  # None: store.key in the state folder

    false_accept_rate: float = _within(0.01, 0.0001, 0.1)
    adapt: str = _one_of("auto", "confirm", "off")  # confirm: an update waits for the application
    updates_per_day: int = _within(3, 1, 10**9)  # for each voiceprint
    lockout_attempts: int = _within(5, 0, 10**9)  # failures in a row that lock a speaker; 0: never lock
    lockout_seconds: float = _within(60.0, 0.001, 86_400)  # the first lock; each further failure doubles it
    prompt_seconds: float = _within(120.0, 0.001, 3600)
    require_issued_prompts: bool = False  # refuse word sequences that the daemon did not draw
    require_consent: bool = False
    retention_days: float = _within(0.0, 0, 36_500)  # erase speakers unused for this long; 0: keep them
    audit_days: float = _within(0.0, 0, 36_500)  # drop older audit entries; 0: keep them

    max_calls: int = _within(2000, 1, 10**6)
    max_calls_per_client: int = _within(1024, 1, 10**6)
    idle_seconds: float = _within(20.0, 0.1, 3600)
    drain_seconds: float = _within(5.0, 0, 3600)  # how long live calls may go on after SIGTERM

    metrics_port: int = _within(0, 0, 65_535)  # on 127.0.0.1; 0: no metrics
    log_level: str = _one_of("info", "debug", "warning", "error")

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


_FIELDS = {setting.name: setting for setting in fields(Settings)}


def load_settings(config: str | Path | None = None, environ: Mapping[str, str] = os.environ, **flags: Any) -> Settings:
    """Read the file `config` (or else SAYSO_CONFIG), the variables and the flags. A flag of None or () is unset."""
    values: dict[str, Any] = {}
    if config := config or environ.get("SAYSO_CONFIG"):
        values |= _from_file(Path(config))
    values |= _from_variables(environ)
    for name, value in flags.items():
        if value is not None and value != ():
            values[name] = _convert(_FIELDS[name], value, f"--{name.replace('_', '-')}", Path())
    if "listen" not in values and environ.get("SAYSO_ENDPOINT", "").startswith("ipc://"):
        values["listen"] = (environ["SAYSO_ENDPOINT"],)  # where this user's clients will look
    return Settings(**values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except OSError as error:
        raise Refusal("bad_settings", f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refusal("bad_settings", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        unseen = " It holds no-break spaces, which look like plain ones: type them again." if "\xa0" in text else ""
        raise Refusal("bad_settings", f"{path} is not valid TOML: {error}.{unseen}") from None
    values = {}
    for key, value in table.items():
        if isinstance(value, dict):
            raise Refusal("bad_settings", f"{path}: settings stand at the top level. Remove the line [{key}].")
        if key not in _FIELDS:
            close = _closest(key, 0.6)
            hint = f"Did you mean {close}?" if close else f"The settings are {', '.join(_FIELDS)}."
            raise Refusal("bad_settings", f"{path}: there is no setting {key!r}. {hint}")
        values[key] = _convert(_FIELDS[key], value, f"{path}: {key}", path.parent)
    return values


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for variable, value in environ.items():
        if not variable.startswith("SAYSO_") or variable in _NOT_SETTINGS or not value:
            continue
        name = variable.removeprefix("SAYSO_").lower()
        if name in _FIELDS:
            values[name] = _convert(_FIELDS[name], value, variable, Path())
        elif close := _closest(name, 0.75):  # one that is like no setting may be another program's
            raise Refusal("bad_settings", f"There is no setting {variable}. Did you mean SAYSO_{close.upper()}?")
    return values


def _closest(name: str, likeness: float) -> str | None:
    return next(iter(difflib.get_close_matches(name.lower(), _FIELDS, 1, likeness)), None)


def _convert(setting: Field[Any], value: Any, where: str, folder: Path) -> Any:
    """A setting's value from TOML or from text. A relative path starts at `folder`."""
    text = str(value).strip()
    if setting.type is bool:
        if text.lower() in _TRUTH:
            return _TRUTH[text.lower()]
        expected = "true or false"
    elif "range" in setting.metadata:
        least, most = setting.metadata["range"]
        try:
            number = int(text) if setting.type is int else float(text)
            if least <= number <= most:
                return number
        except ValueError:
            pass
        expected = f"a {'whole ' if setting.type is int else ''}number from {least} to {most}"
    elif "choices" in setting.metadata:
        if text.lower() in setting.metadata["choices"]:
            return text.lower()
        expected = f"one of {', '.join(setting.metadata['choices'])}"
    elif setting.name == "listen":
        endpoints = value if isinstance(value, list | tuple) else text.split(",")
        endpoints = [str(endpoint).strip() for endpoint in endpoints]
        if all(endpoint.startswith(("ipc://", "tcp://")) for endpoint in endpoints):
            return tuple(dict.fromkeys(endpoints))
        expected = "one or more of ipc://PATH and tcp://ADDRESS:PORT"
    elif setting.name == "store":
        if not text or text.startswith(("postgresql://", "postgres://")):
            return text
        # Not quoted, since it may hold a password.
        raise Refusal("bad_settings", f"{where} must be a postgresql:// URL. Leave it out to use SQLite.")
    elif isinstance(value, str | Path) and text:
        return (folder / os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on an unknown user)
    else:
        expected = "a path"
    raise Refusal("bad_settings", f"{where} must be {expected}, not {text!r}.")
