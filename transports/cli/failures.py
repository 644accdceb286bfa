"""Reporting what went wrong with a command, in one line."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from meshcore.model.refusals import Refusal


@contextmanager
def reporting_failures() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except Refusal as refusal:
        wait = f" (retry_after: {refusal.retry_after:.0f} s)" if refusal.retry_after else ""
        fail(f"{refusal}{wait}")
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        fail(f"Cannot use {error.filename}: {error.strerror}." if error.filename else str(error))


def fail(problem: str, status: int = 1) -> NoReturn:
    from meshcore.client.quoting import printable

    from .logs import scrub

    print(printable(scrub(problem)), file=sys.stderr)
    sys.exit(status)
