"""An edit to somebody else's settings file, which can be looked at before it is made."""

import difflib
import json
import os
import re
import shutil
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import tomlkit

Table: TypeAlias = MutableMapping[str, Any]


class SetupError(Exception):
    """Its text is ready to print."""


@attrs.frozen
class Change:
    path: Path
    edit: Callable[[Table], None]

    def diff(self) -> list[str]:
        """Changed lines alone, since their neighbours may hold the user's keys. Empty if nothing changes."""
        before, after = self._texts()
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
        return [line for line in list(lines)[2:] if not line.startswith("@@")]

    def apply(self) -> None:
        """It reads the file afresh, since a running client may have written to it since `diff`."""
        before, after = self._texts()
        if before == after:
            return
        if not after.strip() and not self.path.is_symlink():
            self.path.unlink()
            return
        target = self.path.resolve()  # A link into a folder of dotfiles stays a link.
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f"{target.name}.{os.getpid()}.tmp")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            # JSON may hold half of a surrogate pair, which must go back as the escape that it was.
            file.write((after or ("{}\n" if self._is_json else "")).encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)

    @property
    def _is_json(self) -> bool:
        return self.path.suffix == ".json"

    def _texts(self) -> tuple[str, str]:
        try:
            text = self.path.read_bytes().decode("utf-8-sig") if self.path.exists() else ""
            plain = text.replace("\r\n", "\n")
            before, after = self._edit_json(plain) if self._is_json else self._edit_toml(plain)
        except (ValueError, SetupError) as error:
            raise SetupError(f"{self.path} cannot be edited: {error}") from None
        return (
            (before.replace("\n", "\r\n"), after.replace("\n", "\r\n")) if text != plain else (before, after)
        )

    def _edit_json(self, text: str) -> tuple[str, str]:
        settings = json.loads(text) if text.strip() else {}
        if not isinstance(settings, dict):
            raise SetupError("it must hold a JSON object")
        indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
        ending = "\n" if text.endswith("\n") or not text else ""

        def written() -> str:
            return json.dumps(settings, indent=indent, ensure_ascii=False) + ending if settings else ""

        before = written()
        self.edit(settings)
        return before, written()

    def _edit_toml(self, text: str) -> tuple[str, str]:
        settings = tomlkit.parse(text)
        self.edit(settings)
        after = tomlkit.dumps(settings)
        if after != text and not text.endswith("\n\n") and after.endswith("\n\n"):
            after = after[:-1]  # The blank line that stood before a table that has gone.
        return text, after


def part(table: Table, key: str, kind: type[Any]) -> Any:
    """The table or list under `key`, made if it is missing."""
    if key not in table:
        table[key] = kind()
    if not isinstance(table[key], kind):
        raise SetupError(f"`{key}` must be {'a list' if kind is list else 'a table of settings'}")
    return table[key]
