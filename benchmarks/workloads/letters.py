"""The payloads: seeded, so that every contender gets the same ones, and made before the clock starts."""

import random
import uuid
from typing import Any

import msgspec
from attrs import frozen

TEXT_BYTES = 200
SENTENCES = [
    "I pushed {n} commits to the login branch; please review the session handling.",
    "Build {n} failed on the migration step (column already exists).",
    "Can you summarise the {n} open tickets by severity?",
    "The p99 of /checkout rose to {n} ms after the last deploy.",
    'Approved, but rename "tmp_{n}" before you merge.',
    "I found {n} duplicate rows in the customer export.\nShall I drop them?",
    "Next: rerun the flaky tests, then update the changelog for release 2.{n}.",
    "See src/billing/invoice.py, line {n}: the rounding looks wrong.",
]


@frozen
class Letter:
    """One message to send. `data["number"]` tells a receiver which one it has."""

    number: int
    key: str
    text: str
    data: dict[str, Any]

    def encode(self) -> bytes:
        """For peers that carry bytes. They do this on the clock, as meshcore does its own encoding."""
        return msgspec.json.encode({"key": self.key, "text": self.text, "data": self.data})


def decode(body: bytes) -> tuple[str, dict[str, Any]]:
    """The text and data of an encoded letter."""
    fields = msgspec.json.decode(body)
    return fields["text"], fields["data"]


def echoed(body: bytes) -> bytes:
    """A responder's work on a peer that carries bytes: read the request, and write the same as a reply."""
    return msgspec.json.encode(msgspec.json.decode(body))


def letters(count: int) -> list[Letter]:
    """The first `count` of one endless sequence."""
    chance = random.Random(0)
    return [_letter(number, chance) for number in range(count)]


def _letter(number: int, chance: random.Random) -> Letter:
    text = " ".join(sentence.format(n=chance.randrange(1000)) for sentence in chance.sample(SENTENCES, 4))
    data = {
        "number": number,
        "task": chance.choice(["review", "triage", "deploy"]),
        "urgent": number % 7 == 0,
    }
    return Letter(number, str(uuid.UUID(int=chance.getrandbits(128), version=4)), text[:TEXT_BYTES], data)
