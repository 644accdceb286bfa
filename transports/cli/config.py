"""The server's configuration: a TOML file, checked in full before anything starts."""

import ipaddress
import math
import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import attrs

from meshcore.client.home import home
from meshcore.model import fields
from meshcore.model.limits import Limits
from meshcore.model.refusals import Refusal, invalid

from ..http.guards import allowed_names
from ..http.limits import HttpLimits
from ..http.listener import Tls
from .quantities import parse_seconds, parse_size

DEFAULT_BIND = "127.0.0.1:7411"
RATES = ("participant_per_minute", "account_per_minute")
MAX_BYTES = 2**20

_BIND = re.compile(r"(?:(\[[0-9a-f:.]+\]|[\w.-]*):)?([0-9]{1,5})|(\[[0-9a-f:.]+\]|[\w.-]+)")


@attrs.frozen(kw_only=True)
class Log:
    level: str = fields.choice("debug", "info", "warning", "error", default="info")
    format: str = fields.choice("auto", "json", "text", default="auto")
    """`auto` is text on a terminal, and JSON anywhere else."""
    file: Path | None = None


@attrs.frozen(kw_only=True)
class Config:
    db: str = attrs.field(factory=lambda: str(home().resolve() / "mesh.db"))
    bind: str | None = None
    url: str | None = None
    """Where clients reach the server, when that is not where it listens."""
    allowed_hosts: list[str] = attrs.field(factory=list)
    webhook_allow: list[str] = attrs.field(factory=list)
    tls: Tls | None = None
    limits: Limits = attrs.field(factory=Limits)
    http: HttpLimits = attrs.field(factory=HttpLimits)
    log: Log = attrs.field(factory=Log)


def load(file: Path | None) -> Config:
    """From `file`, else from the home folder's config.toml if there is one."""
    if file is None:
        file = home() / "config.toml"
        if not file.exists():
            return Config()
    with file.expanduser().open("rb") as source:
        content = source.read(MAX_BYTES + 1)
    try:
        if len(content) > MAX_BYTES:
            raise Refusal("too_large", "A configuration is at most 1 MiB.")
        return _config(tomllib.loads(content.decode("utf-8-sig")), file.expanduser().resolve().parent)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{file}: {refusal.detail}") from None
    except UnicodeDecodeError:
        raise Refusal("invalid_request", f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid_request", f"{file} is not valid TOML: {error}.") from None


def parse_bind(value: object, field: str = "bind") -> str:
    """`HOST:PORT`. A port alone is on loopback, and a host alone has the usual port."""
    match = _BIND.fullmatch(str(value).strip().lower()) if type(value) in (str, int) else None
    if match is None or int(match[2] or 0) > 65535:
        raise invalid(field, "must be like 127.0.0.1:7411 or [::1]:7411, with a port from 0 to 65535")
    return f"{match[1] or match[3] or '127.0.0.1'}:{int(match[2] or 7411)}"


def parse_db(value: object, folder: Path) -> str:
    name = _text(value, "db")
    return name if is_remote_or_memory(name) else str(_path(name, "db", folder))


def is_remote_or_memory(db: str) -> bool:
    return db == ":memory:" or "://" in db


def _config(document: dict[str, Any], folder: Path) -> Config:
    readers: dict[str, Callable[[Any], Any]] = {
        "db": lambda value: parse_db(value, folder),
        "bind": parse_bind,
        "url": _url,
        "allowed_hosts": _hosts,
        "webhook_allow": _networks,
        "tls": lambda table: _tls(table, folder),
        "limits": _limits,
        "http": _http,
        "log": lambda table: _log(table, folder),
    }
    return Config(**{key: readers[key](value) for key, value in _table(document, "").items()})


_SECTIONS: dict[str, Collection[str]] = {
    name: attrs.fields_dict(kind)
    for name, kind in {"": Config, "limits": Limits, "http": HttpLimits, "tls": Tls, "log": Log}.items()
}


def _table(table: object, section: str) -> dict[str, Any]:
    """Its keys, whatever their letter case or dashes. An unknown one is a mistake, never ignored."""
    if not isinstance(table, dict):
        raise invalid(section, f"must be a table, under a line that says [{section}]")
    found: dict[str, Any] = {}
    for spelling, value in table.items():
        key = spelling.strip().lower().replace("-", "_")
        name = f"{section}.{key[:60]}".lstrip(".")
        if key in found:
            raise invalid(name, "is given twice")
        if key not in _SECTIONS[section]:
            raise invalid(name, f"is not a setting; {_advice(key, section)}")
        found[key] = value
    return found


def _advice(key: str, section: str) -> str:
    homes = {known: name for name, keys in _SECTIONS.items() for known in keys}
    homes |= dict.fromkeys(_SECTIONS[section], section)
    close = get_close_matches(key[:60], homes, 1)
    if not close:
        return "the settings here are " + ", ".join(_SECTIONS[section])
    place = f" under [{homes[close[0]]}]" if homes[close[0]] else " at the top, before any [table]"
    if close[0] == key:
        return f"it belongs{place}"
    return f"did you mean `{close[0]}`{place if homes[close[0]] != section else ''}"


@contextmanager
def _within(section: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        detail = refusal.detail.replace("`", f"`{section}.", 1).replace("None lifts", '"none" lifts')
        raise Refusal(refusal.code, detail) from None


def _limits(table: object) -> Limits:
    def limit(key: str, value: Any) -> Any:
        lifted = isinstance(value, str) and value.strip().lower() == "none"
        value = None if lifted else _quantity(key, value)
        return None if key in RATES and type(value) is int and value == 0 else value

    given = _table(table, "limits")
    with _within("limits"):
        return Limits(**{key: limit(key, value) for key, value in given.items()})


def _http(table: object) -> HttpLimits:
    def positive(key: str, value: Any) -> Any:
        value = _quantity(key, value)
        if not key.endswith("_seconds"):
            return fields.check_whole(value, key, 1, 2**53)
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise invalid(key, "must be a number of seconds, more than 0")
        return value

    given, by_path = _table(table, "http"), "body_bytes_by_path"
    with _within("http"):
        paths = given.pop(by_path, {})
        if not isinstance(paths, dict) or not all(path.startswith("/") for path in paths):
            raise invalid(by_path, 'must be a table such as { "/v1/images" = "10 MiB" }')
        sizes = {path: positive(by_path, size) for path, size in paths.items()}
        return HttpLimits(
            body_bytes_by_path={**HttpLimits().body_bytes_by_path, **sizes},
            **{key: positive(key, value) for key, value in given.items()},
        )


def _quantity(key: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if key.endswith("_seconds"):
        return parse_seconds(value, key)
    if "bytes" in key:
        return parse_size(value, key)
    return int(value) if value.strip().isdecimal() else value


def _tls(table: object, folder: Path) -> Tls:
    given = _table(table, "tls")
    certificate, key = (_path(given.get(name), f"tls.{name}", folder) for name in ("certificate", "key"))
    return Tls(certificate, key)


def _log(table: object, folder: Path) -> Log:
    given = _table(table, "log")
    with _within("log"):
        if "file" in given:
            given["file"] = _path(given["file"], "file", folder)
        return Log(**given)


def _url(value: object) -> str:
    url = _text(value, "url").rstrip("/").lower()
    if not re.fullmatch(r"https?://(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?", url):
        raise invalid("url", "must be like https://mesh.example.com, with no path")
    _hosts(urlsplit(url).hostname, "url")
    return url


def _hosts(value: object, field: str = "allowed_hosts") -> list[str]:
    hosts = _texts(value, field)
    try:
        allowed_names(hosts)
    except ValueError as error:
        raise invalid(field, f"cannot be used: {str(error).rstrip('.')}") from None
    return hosts


def _networks(value: object) -> list[str]:
    try:
        return [str(ipaddress.ip_network(network)) for network in _texts(value, "webhook_allow")]
    except ValueError as error:
        raise invalid("webhook_allow", f"must list networks such as 10.1.0.0/16: {error}") from None


def _texts(value: object, field: str) -> list[str]:
    entries = [value] if isinstance(value, str) else fields.check_list(value, field, 1_000)
    return [_text(entry, field) for entry in entries]


def _text(value: object, field: str) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise invalid(field, "must be given as text, in quotes")
    return value.strip()


def _path(value: object, field: str, folder: Path) -> Path:
    return folder / Path(_text(value, field)).expanduser()
