"""The log: one JSON object a line on stderr. It holds no audio, voice data, scores or speakers' names."""

import json
import logging
import time
from datetime import UTC, datetime

from sayso.client.replies import Failure, Result

log = logging.getLogger("sayso")

_REPEAT_SECONDS = 60.0


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(level.upper())


class ReplyLog:
    """Logs the daemon's own troubles once a minute each, and every other outcome at the debug level."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def note(self, reply: Result | Failure) -> None:
        if isinstance(reply, Result):
            fields = {"decision": reply.decision, "reason": reply.reason, "adapted": reply.adapted}
            log.debug("decision", extra={"fields": fields})
        elif reply.reason != "busy" and not reply.reason.startswith("store_"):
            log.debug("refusal", extra={"fields": {"reason": reply.reason}})
        elif (now := time.monotonic()) >= self._quiet_until.get(reply.reason, 0.0):
            self._quiet_until[reply.reason] = now + _REPEAT_SECONDS
            log.error(reply.reason, extra={"fields": {"message": reply.message}})
