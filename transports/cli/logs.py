"""The server's log: one line for each event, with no message bodies and no secrets."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import Any

from meshcore.client.quoting import printable
from meshcore.rules.credentials import redact

# From the colon to the last @, unless what follows the colon is a port.
_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)(?![0-9]{1,5}\b[^\s@]*(?:\s|$)).{1,512}(?=@)")
_PASSWORD_OPTION = re.compile(r"(password=)[^\s&]+", re.IGNORECASE)


def scrub(text: str) -> str:
    """Without tokens, keys or a database's password."""
    return redact(_PASSWORD_OPTION.sub(r"\1***", _URL_PASSWORD.sub(r"\1***", text)))


class Formatter(logging.Formatter):
    """Log with `extra={"fields": {...}}` to give a line keys of its own."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        # Libraries, and exceptions, quote the input that upset them. Only their place in the code is kept.
        ours = record.name.partition(".")[0] == "meshcore"
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage() if ours else f"Reported at {record.pathname}:{record.lineno}",
            **(getattr(record, "fields", {}) if ours else {}),
        }
        if record.exc_info and record.exc_info[1]:
            entry["errors"] = _causes(record.exc_info[1])
        entry = {key: scrub(value) if isinstance(value, str) else value for key, value in entry.items()}
        if self._as_json:
            return json.dumps(entry, default=str)
        time, level, _, event, *_ = entry.values()
        details = "".join(f" {key}={value}" for key, value in list(entry.items())[4:])
        return printable(f"{time} {level:<7} {event}{details}")


def start_logging(level: str, format: str, file: Path | None) -> None:
    handler = WatchedFileHandler(file, encoding="utf-8") if file else logging.StreamHandler()
    as_json = format == "json" or (format == "auto" and not (handler.stream and handler.stream.isatty()))
    handler.setFormatter(Formatter(as_json=as_json))
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "error" else "WARNING", force=True)
    logging.getLogger("meshcore").setLevel(level.upper())


def _causes(error: BaseException, depth: int = 4) -> list[dict[str, Any]]:
    frames = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)]
    inner = error.exceptions[:3] if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    deeper = [found for cause in inner if cause and depth for found in _causes(cause, depth - 1)]
    # These two name a module or a fault of the system, and never quote input.
    words = error.msg if isinstance(error, ImportError) else getattr(error, "strerror", None)
    described = {"type": type(error).__name__, **({"cause": scrub(str(words))} if words else {})}
    return [{**described, "frames": frames}, *deeper]
