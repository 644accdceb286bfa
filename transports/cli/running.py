"""Running one subcommand under typer, and reporting what went wrong in a line."""

import inspect
import io
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NoReturn, TypeVar

import typer

from meshcore.model.refusals import Refusal

F = TypeVar("F", bound=Callable[..., Any])


class App(typer.Typer):
    """A typer app with plain help, whose commands may be async."""

    def __init__(self, help: str | None = None) -> None:
        super().__init__(help=help, add_completion=False, rich_markup_mode=None)

    def verb(self, name: str, help: str | None = None) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.command(name, help=help)(_on_trio(function))
            return function

        return register


def run(target: typer.Typer | Callable[..., Any], name: str, arguments: list[str], verb: str | None) -> None:
    """`verb` is what a group does when none of its own is named, as in `meshcore token acme`."""
    if not isinstance(target, typer.Typer):
        function, target = target, App()
        target.verb(name)(function)
    command = typer.main.get_command(target)
    verbs, first = getattr(command, "commands", ()), next(iter(arguments), "-")
    if verb and first not in (*verbs, "--help", "-h"):
        if verb == "list" and not first.startswith("-"):  # `agent ls` must not list the account `ls`.
            _fail(f"`meshcore {name}` has no command {first!a}. It has {', '.join(sorted(verbs))}.", status=2)
        arguments = [verb, *arguments]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command.main(arguments, f"meshcore {name}", help_option_names=["--help", "-h"], max_content_width=110)
    except Refusal as refusal:
        wait = f" (retry_after: {refusal.retry_after:.0f} s)" if refusal.retry_after else ""
        _fail(f"{refusal}{wait}")
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        _fail(f"Cannot use {error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(problem: str, status: int = 1) -> NoReturn:
    from meshcore.client.quoting import printable

    from .logs import scrub

    print(printable(scrub(problem)), file=sys.stderr)
    sys.exit(status)


def _on_trio(function: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.iscoroutinefunction(function):
        return function

    @wraps(function)
    def blocking(**arguments: Any) -> None:
        import trio

        try:
            trio.run(partial(function, **arguments))
        except BaseExceptionGroup as group:
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, Refusal | OSError | KeyboardInterrupt | typer.Exit):
                raise error from None
            raise

    return blocking
