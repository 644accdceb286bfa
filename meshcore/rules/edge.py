"""The checks that need no state. They run before a command joins a commit cycle, on the caller's side."""

from typing import Any

import msgspec

from ..model.actions import CloseThread, CreateGroup, Decide, Escalate, Upload
from ..model.commands import Ask, Command, Finish, Send
from ..model.management import Configure
from ..model.refusals import invalid
from . import configuration, content, credentials, images


def check(command: Command[Any]) -> None:
    """Refuse a malformed command, and normalise a sound one in place."""
    if type(command) is Send:
        content.prepare(command)
    elif type(command) is Finish:
        if command.reply is not None:
            content.prepare(command.reply)
    elif type(command) in _CHECKED:
        _check_other(command)


_CHECKED = {Ask, Configure, Upload, Escalate, CloseThread, Decide, CreateGroup}


def _check_other(command: Command[Any]) -> None:
    match command:
        case Ask(send=send):
            if send.correlation_id is None:
                raise invalid("correlation_id", "is required on a request")
            content.prepare(send)
        case Configure():
            command.settings = configuration.parse_changes(command.handle, command.settings)
        case Upload():
            images.media_type(command.content)
        case Escalate():
            data_json = content.encode_data(command.data)
            _check_no_secret(f"{command.reason}\n{data_json}\n{command.thread_id}")
            command.data = msgspec.json.decode(data_json)
        case CloseThread(reason=words) | Decide(reason=words) | CreateGroup(description=words):
            _check_no_secret(words or "")


def _check_no_secret(words: str) -> None:
    if credentials.screen(words):
        credentials.check_api_key(account_allows=False)
