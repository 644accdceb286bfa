"""Durations and sizes as people write them: `90`, `15m`, `30 days`, `10 MiB`."""

import re

from meshcore.model.refusals import invalid

_QUANTITY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*([a-z]*)")
_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        0.001: ("ms",),
        1: ("", "s", "sec", "secs", "second", "seconds"),
        60: ("m", "min", "mins", "minute", "minutes"),
        3_600: ("h", "hr", "hrs", "hour", "hours"),
        86_400: ("d", "day", "days"),
        604_800: ("w", "week", "weeks"),
    }.items()
    for spelling in spellings
}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def parse_seconds(text: str, field: str) -> float:
    match = _QUANTITY.fullmatch(text.strip().lower())
    # A capital M may mean months, and a retention of minutes would destroy history.
    if match is None or match[2] not in _SECONDS or text.strip().endswith("M"):
        raise invalid(field, "must be a number of seconds, or a duration such as 90s, 15m, 12h or 30d")
    return float(match[1]) * _SECONDS[match[2]]


def parse_size(text: str, field: str) -> int:
    match = _QUANTITY.fullmatch(text.strip().lower())
    if match is None or match[2] not in _BYTES:
        raise invalid(field, "must be a number of bytes, or a size such as 64 KiB, 10 MiB or 2 GB")
    return round(float(match[1]) * _BYTES[match[2]])
