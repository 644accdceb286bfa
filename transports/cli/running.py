"""Running one subcommand under typer."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import typer

from meshcore.model.refusals import Refusal

from .failures import fail, reporting_failures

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
            fail(f"`meshcore {name}` has no command {first!a}. It has {', '.join(sorted(verbs))}.", status=2)
        arguments = [verb, *arguments]
    with reporting_failures():
        command.main(arguments, f"meshcore {name}", help_option_names=["--help", "-h"], max_content_width=110)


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
