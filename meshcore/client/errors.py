"""Keeps task groups from changing the exceptions that users catch."""

from contextlib import AbstractContextManager
from types import TracebackType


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
