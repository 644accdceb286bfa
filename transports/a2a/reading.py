"""From an A2A call's parameters to the mesh's commands."""

from typing import Any, TypeVar

from a2a.types import ListTasksRequest, Role, SendMessageRequest, TaskState
from a2a.utils.errors import ContentTypeNotSupportedError, PushNotificationNotSupportedError
from google.protobuf import json_format
from google.protobuf.message import Message as Proto

from meshcore.model import fields
from meshcore.model.commands import Send
from meshcore.model.refusals import invalid
from meshcore.rules.content import MAX_ID_LENGTH

P = TypeVar("P", bound=Proto)
Json = dict[str, Any]

ENVELOPE_FIELDS = (
    "type", "schema_version", "deadline", "cost", "caused_by", "max_turns", "max_cost", "closes_at", "images",
)  # fmt: skip
"""What a message may set under `meshcore` in its metadata."""


def parse(params: Json, kind: type[P]) -> P:
    """Unknown fields are ignored, as A2A asks."""
    request = kind()
    try:
        json_format.ParseDict(params, request, ignore_unknown_fields=True)
    except (json_format.ParseError, OverflowError) as error:
        raise invalid("params", f"is not a {kind.__name__}: {str(error)[:300].rstrip('.')}") from None
    return request


def history_length(request: Any) -> int | None:
    if not request.HasField("history_length"):
        return None
    return fields.check_whole(request.history_length, "historyLength", 0, 2**31)


def parse_listing(params: Json) -> ListTasksRequest:
    """A state that protobuf does not know would be ignored, and the listing left unfiltered."""
    if params.get("status") not in (None, *TaskState.keys(), *TaskState.values()):
        raise invalid("status", "must be a task state, such as TASK_STATE_WORKING")
    return parse(params, ListTasksRequest)


def parse_send(params: Json, to: str) -> tuple[SendMessageRequest, Send]:
    """Parts and metadata bypass protobuf, which would make every number a float."""
    given = _object(params.get("message"), "message")
    request = parse(params | {"message": given | {"parts": None, "metadata": None}}, SendMessageRequest)
    if request.configuration.HasField("task_push_notification_config"):
        raise PushNotificationNotSupportedError
    message = request.message
    if message.role != Role.ROLE_USER:
        raise invalid("message.role", "must be ROLE_USER")
    client_id = fields.check_text(message.message_id, "message.messageId", MAX_ID_LENGTH)
    text, data = _content(given.get("parts"))
    envelope = _envelope(given.get("metadata"))
    return request, Send(
        to, text, data=data, client_id=client_id, thread_id=message.context_id or None, **envelope
    )


def _content(parts: object) -> tuple[str | None, Any]:
    if not isinstance(parts, list) or not parts:
        raise invalid("message.parts", "must be a list of one part or more")
    texts, values = [], []
    for given in parts:
        part = _object(given, "message.parts[]")
        match [name for name in ("text", "data", "raw", "url") if part.get(name) is not None]:
            case ["text"] if isinstance(part["text"], str):
                texts.append(part["text"])
            case ["data"]:
                values.append(part["data"])
            case ["raw"] | ["url"]:
                raise ContentTypeNotSupportedError(
                    "File parts are not supported. Send text, or a link as text."
                )
            case _:
                raise invalid("message.parts[]", "must have either `text`, as a string, or `data`")
    if len(values) > 1:
        raise invalid("message.parts", "may hold one data part; put the values in one object or list")
    return "\n".join(texts) if texts else None, values[0] if values else None


def _envelope(metadata: object) -> Json:
    ours = None if metadata is None else _object(metadata, "message.metadata").get("meshcore")
    envelope = {} if ours is None else _object(ours, "message.metadata.meshcore")
    for name in envelope:
        if name not in ENVELOPE_FIELDS:
            known = ", ".join(ENVELOPE_FIELDS)
            raise invalid(
                "message.metadata.meshcore", f"has the unknown field {name[:40]!a}; it takes {known}"
            )
    return envelope


def _object(value: object, field: str) -> Json:
    if not isinstance(value, dict):
        raise invalid(field, "must be an object")
    return value
