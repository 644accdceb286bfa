"""Requests and messages in A2A's JSON. It is written directly, since protobuf would round large integers."""

from collections import deque
from datetime import datetime

from meshcore.model.messages import Message
from meshcore.model.tasks import Progress, Stage

from .reading import Json

MAX_HISTORY = 100

STATES: dict[Stage, str] = {
    "waiting": "TASK_STATE_SUBMITTED",
    "working": "TASK_STATE_WORKING",
    "asking": "TASK_STATE_INPUT_REQUIRED",
    "answered": "TASK_STATE_COMPLETED",
    "bounced": "TASK_STATE_REJECTED",
    "denied": "TASK_STATE_REJECTED",
    "cancelled": "TASK_STATE_CANCELED",
    "failed": "TASK_STATE_FAILED",
}


class Task:
    """A request, as far as one call has followed it."""

    def __init__(self, progress: Progress, site: str) -> None:
        self._site = site
        self.request = progress.request
        self.history = deque([self.request], maxlen=MAX_HISTORY)
        self.note: Message | None = None
        self.questions: list[Message] = []
        self.answered: set[str] = set()
        """The ids of the questions that the caller has answered."""
        self.advance(progress)

    def advance(self, progress: Progress) -> None:
        self.progress = progress
        self.history += progress.notes
        self.answered.update(note.answers for note in progress.notes if note.answers)
        for note in self._new_notes():
            self.note = note
            if note.final:
                self.questions.append(note)

    def whole(self, history_length: int | None, *, artifacts: bool = True) -> Json:
        task: Json = {"id": self.request.id, "contextId": self.request.thread_id, "status": self._status()}
        if artifacts:
            task["artifacts"] = self._artifacts()
        if history_length != 0:
            task["history"] = [*map(self._message, [*self.history][-(history_length or MAX_HISTORY) :])]
        return task

    def updates(self, before: Stage) -> list[Json]:
        """The events of the latest advance, which began at the stage `before`."""
        stage, notes = self.progress.stage, self._new_notes()
        statuses = [_status("working", note.sent_at, self._message(note)) for note in notes]
        events = [self._event("statusUpdate", status=status) for status in statuses]
        if self.progress.more:
            return events
        if stage == "asking" and notes and notes[-1].final:
            events.pop()  # The question comes with its own state, below.
        elif stage == before or (stage == "working" and notes):
            return events
        events += [self._event("artifactUpdate", artifact=each, lastChunk=True) for each in self._artifacts()]
        return [*events, self._event("statusUpdate", status=self._status())]

    def _new_notes(self) -> list[Message]:
        return [note for note in self.progress.notes if note.sender != self.request.sender]

    def _event(self, kind: str, **fields: object) -> Json:
        return {kind: {"taskId": self.request.id, "contextId": self.request.thread_id, **fields}}

    def _status(self) -> Json:
        progress, ending = self.progress, self.progress.ending
        said: Json | None = None
        if ending is None:
            latest = self.questions[-1] if progress.stage == "asking" and self.questions else self.note
            said = self._message(latest) if latest else None
        elif ending.code is not None:
            said = self._said(f"{self.request.id}-ending", "ROLE_AGENT", [{"text": ending.detail}])
            notice = ending.message
            details = {"type": notice.type, "reason": notice.data.get("reason")} if notice else {}
            said["metadata"] = {"meshcore": _set_only(code=ending.code, **details)}
        elif progress.stage == "bounced" and ending.message is not None:
            said = self._message(ending.message)
        return _status(progress.stage, progress.changed_at, said)

    def _artifacts(self) -> list[Json]:
        ending = self.progress.ending
        if self.progress.stage != "answered" or ending is None or ending.message is None:
            return []
        answer = ending.message
        return [
            {"artifactId": answer.id, "name": "answer", "parts": self._parts(answer), **_metadata(answer)}
        ]

    def _message(self, message: Message) -> Json:
        own = message.sender == self.request.sender
        id, role = (message.client_id, "ROLE_USER") if own else (message.id, "ROLE_AGENT")
        return self._said(id, role, self._parts(message)) | _metadata(message)

    def _said(self, id: str, role: str, parts: list[Json]) -> Json:
        request = self.request
        return {
            "messageId": id,
            "taskId": request.id,
            "contextId": request.thread_id,
            "role": role,
            "parts": parts,
        }

    def _parts(self, message: Message) -> list[Json]:
        parts: list[Json] = [{"text": message.text}] if message.text else []
        if message.data is not None:
            parts.append({"data": message.data})
        return parts + [{"url": f"{self._site}/v1/images/{id}"} for id in message.images]


def _status(stage: Stage, at: datetime, message: Json | None) -> Json:
    return _set_only(state=STATES[stage], timestamp=at, message=message)


def _metadata(message: Message) -> Json:
    envelope = _set_only(
        type=message.type, schema_version=message.schema_version, cost=message.cost, deadline=message.deadline
    )
    return {"metadata": {"meshcore": envelope}} if envelope else {}


def _set_only(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
