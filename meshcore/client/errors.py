"""Exceptions as users should meet them."""

import traceback as tracebacks
from contextlib import AbstractContextManager
from types import TracebackType

from ..rules import credentials


def loggable(error: BaseException) -> str:
    """Its traceback, less any secret that its text gives away."""
    return credentials.redact("".join(tracebacks.format_exception(error)).rstrip())


class unwrapped(AbstractContextManager[None]):
    """Raise a lone exception as itself, not inside the group that a nursery put it in."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, BaseExceptionGroup) and len({repr(each) for each in error.exceptions}) == 1:
            lone = error.exceptions[0]
            context = lone.__context__
            try:
                raise lone
            finally:
                lone.__context__ = context

    def __enter__(self) -> None:
        pass
