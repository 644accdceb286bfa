"""Owners' regular expressions, run by RE2 in time that is linear in the text."""

import re
from functools import lru_cache
from typing import Any

from .faults import BadSchema, Path, shown
from .running import Run

MAX_LENGTH = 1_000
MAX_WEIGHT = 16_000  # RE2 instructions in one schema, roughly

Pattern = list[tuple[str, bool]]  # regexes that a text must match (True) or must not

# These read owners' patterns, so their repeats are possessive: they cannot backtrack.
_ATOM = r"(?:\\[pP]\{\w+\}|\\[^QpP]|\\[pP][A-Z]|\[\^?+(?:\\.|[^\]\[\\])++\]|[^\\\[()|])"
_LOOKAHEAD = re.compile(rf"\^\(\?([=!])((?:{_ATOM}|\|)*+)\)(?![*+?{{])")
# Anchored, with no choice but where a last repeat ends: one path is live, however large the program.
_ONE_REPEAT = re.compile(rf"\^(?:(?![*+?{{]){_ATOM}(?:\{{\d+\}})?)++(?:[*+?]|\{{\d+,\d*\}})?\$?")


@lru_cache(maxsize=512)  # nothing else keeps a regex, so this bounds the memory of their automata
def _regex(source: str) -> tuple[Any, int]:
    """Compile with RE2. Also returns the most instructions that one byte of text can keep busy."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 192 * 1024
    spelled = re.sub(r"\\u([0-9a-fA-F]{4})|\\.", lambda m: rf"\x{{{m[1]}}}" if m[1] else m[0], source)
    try:
        regex = re2.compile(spelled.encode(), options)
    except re2.error as error:
        raise ValueError(shown(error.args[0].decode(errors="replace"))) from None
    return regex, min(regex.programsize, 64) if _ONE_REPEAT.fullmatch(source) else regex.programsize


def split_lookaheads(pattern: str) -> Pattern:
    """RE2 has no lookahead, but generators put some right after `^`, where each is simply another match."""
    parts, rest = [], pattern
    while found := _LOOKAHEAD.match(rest):
        parts.append((f"^(?:{found[2]})", found[1] == "="))
        rest = "^" + rest[found.end() :]
    depth = 0
    for mark in re.sub(_ATOM, "", rest) if parts else "":
        depth += (mark == "(") - (mark == ")")
        if mark == "|" and depth == 0:  # the lookaheads bind to the first alternative alone
            return [(pattern, True)]
    return [*parts, (rest, True)]


def matches(run: Run, parts: Pattern, text: str) -> bool:
    data = text.encode(errors="surrogatepass")
    for source, wanted in parts:
        regex, width = _regex(source)
        run.spend(8 + (len(data) + 1) * width // 64)
        if (regex.search(data) is not None) != wanted:
            return False
    return True


class Scales:
    """Vets the patterns of one schema, which share a limit."""

    def __init__(self) -> None:
        self._weight = 0

    def vet(self, source: str, path: Path) -> None:
        if len(source) > MAX_LENGTH:
            raise BadSchema(path, f"is a pattern of more than {MAX_LENGTH:,} characters")
        for part, _ in split_lookaheads(source):
            # Unicode classes and counted repeats are slow to parse even when the program is small.
            repeats = sum(map(int, re.findall(r"(\d{1,4}),?\}", part)))
            self._add(100 + len(part) + repeats + 500 * part.lower().count(r"\p"), path)
            try:
                self._add(_regex(part)[0].programsize, path)
            except ValueError as error:
                raise BadSchema(path, f"is not a pattern that RE2 can compile: {error}") from None

    def _add(self, weight: int, path: Path) -> None:
        self._weight += weight
        if self._weight > MAX_WEIGHT:
            limit = f"{MAX_WEIGHT:,} instructions"
            raise BadSchema(path, f"takes the patterns past {limit}; use maxLength for long repeats")
