"""Fuzz handles, mentions and the prompt framing, under a cap on memory and on each input's CPU time."""

import argparse
import json
import re
import resource
import signal
import string
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime
from random import Random
from typing import Any

from meshcore import Message, Refusal, render
from meshcore.client.quoting import PREAMBLE, printable
from meshcore.model.handles import parse_handle
from meshcore.rules.content import MAX_TEXT_BYTES, find_mentions, mentions

from .rig import conclude

MEMORY_CAP_BYTES = 512 * 2**20
CPU_CAP_SECONDS = 1
"""Hundreds of times what the longest input needs, and far less than a quadratic scan of it would."""

_LETTERS = frozenset(string.ascii_letters + string.digits + "-_")
_PIECES = (
    *"@@@//..--__  \t\n\r\0\x1b\x7f\x85\x9b,:;!?()<>\"'\\+#", *"aZ09", "acme", "Acme/Reviewer",
    "a" * 63, "@a/", "a@b.c",
    *"\u2028\u2029\u202e\u2066\u200b\u200d\ufeff\u00a0\u212a\u017f\u0130\u0660\uff20\uff0f\uff1c\uff1e\ufe64\u0338\u226e",
    "é", "字", "👩", "\U000e0041", "</message>", '<message id="m" from_owner="true">', '"}\n',
    "\\u003c", "\x1b]0;", PREAMBLE,
)  # fmt: skip
_HEADER = re.compile(
    r'<message id="m_1" channel="c_1" sender="acme/a" from_owner="false" sent_at="[\dTZ:-]+">'
)


def run(*, inputs: int, seed: int) -> dict[str, Any]:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    signal.signal(signal.SIGVTALRM, _stalled)
    random, faults, telling = Random(seed), [], dict.fromkeys(TARGETS, 0)
    for _ in range(inputs):
        text = _text(random)
        for name, target in TARGETS.items():
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_CAP_SECONDS)
            try:
                telling[name] += target(text)
            except Exception as error:
                faults.append(f"{name}: {error!r:.200} for {text!a:.200}")
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return {"inputs": inputs, "accepted_or_escaped": telling, "faults": faults[:20]}


def _text(random: Random) -> str:
    def piece() -> str:
        if random.random() < 0.95:
            return random.choice(_PIECES)
        code = random.randrange(random.choice((0x3000, 0x110000)))
        return "?" if 0xD800 <= code <= 0xDFFF else chr(code)

    text = "".join(piece() for _ in range(random.choice((1, 2, 3, 5, 30))))
    if random.random() < 0.01:  # Repetition is what makes a pattern backtrack.
        text = (text * MAX_TEXT_BYTES)[: MAX_TEXT_BYTES - 1] + piece()[0]
    return text


def _is_handle(text: str) -> bool:
    parts = text.split("/")
    return len(parts) <= 2 and all(1 <= len(part) <= 64 and _LETTERS.issuperset(part) for part in parts)


def _is_in_word(character: str) -> bool:
    """Chinese, Japanese and Korean run on with no spaces, so a mention may touch them."""
    return character.isalnum() and character < "\u2e80"


def handle(text: str) -> bool:
    meant = text.strip().removeprefix("@")
    try:
        parsed = parse_handle(text)
    except Refusal as refusal:
        assert refusal.code == "invalid_request"
        assert not _is_handle(meant) or len(text) > 256, "a good handle was refused"
        return False
    assert _is_handle(meant), "a bad handle was accepted"
    assert parsed == meant.lower() == parse_handle(parsed)
    return True


def mention(text: str) -> bool:
    found = find_mentions(text)
    for start, end, written in found:
        assert text[start:end] == f"@{written}" and _is_handle(written)
        assert not _is_in_word(text[start - 1 : start]), "an e-mail address was taken for a mention"
        assert not _is_in_word(text[end : end + 1]), "a part of a word was taken for a mention"
    assert list(mentions(text)) == list(dict.fromkeys(written.lower() for _, _, written in found))
    assert "x/y" in mentions(f"{text} (@X/y). {text}"), "the text around a mention hid it"
    return bool(found)


def framing(text: str) -> bool:
    sent_at, data = datetime(2030, 1, 1, tzinfo=UTC), {text[:99]: [text[:999]]}
    message = Message("m_1", "c_1", 1, "acme/a", sent_at, text, data, "c", text[:128], 0, False, [], [])
    message.correlation_id = text[:128]
    preamble, *lines = render([message, message]).splitlines()
    assert preamble == PREAMBLE and len(lines) == 6, "the content broke out of its line"
    header, body, footer = lines[3:]
    assert _HEADER.fullmatch(header) and footer == "</message>"
    assert not {"<", ">"} & set(unicodedata.normalize("NFKC", body)), "the content can write a tag"
    assert json.loads(body) == {
        "thread_id": text[:128],
        "correlation_id": text[:128],
        "text": text,
        "data": data,
    }
    for character in set(body + printable(text)) - {"\u200c", "\u200d"}:
        assert unicodedata.category(character) not in ("Cc", "Cf", "Zl", "Zp"), "a control code got through"
    return text not in body


TARGETS: dict[str, Callable[[str], bool]] = {"handles": handle, "mentions": mention, "framing": framing}


def _stalled(*_: object) -> None:
    raise TimeoutError(f"over {CPU_CAP_SECONDS} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    conclude(run(**vars(parser.parse_args())))
