"""The one catalogue of refusals, shared by Python, HTTP, MCP and the docs."""

from typing import Any, NamedTuple


class Entry(NamedTuple):
    status: int
    meaning: str


CATALOGUE = {
    "invalid_request": Entry(400, "A field is missing, unknown or malformed. The detail names it."),
    "unauthorized": Entry(401, "The token is missing, unknown, expired or revoked."),
    "forbidden": Entry(403, "The caller may not do this, or an owner denied the request."),
    "not_a_member": Entry(403, "No such conversation or thread exists, or the caller is not in it."),
    "one_way": Entry(403, "The recipient only sends. The detail says what to do instead."),
    "sender_not_allowed": Entry(403, "The recipient takes this type of message from other senders only."),
    "participant_not_found": Entry(404, "Nobody has this handle, or they do not admit the caller."),
    "message_not_found": Entry(404, "No such message exists, or the caller may not see it."),
    "image_not_found": Entry(404, "No such image exists, or the caller may not use it."),
    "nobody_listening": Entry(409, "The recipient keeps no queue, and nothing serves it now."),
    "lease_lost": Entry(409, "Another reader holds the message now."),
    "thread_closed": Entry(409, "A guard or a member closed the thread."),
    "loop_detected": Entry(409, "The chain of messages that led to this one is too long."),
    "already_answered": Entry(409, "The request has a different answer already."),
    "request_expired": Entry(409, "The request ended without an answer."),
    "handle_taken": Entry(409, "The name is in use or reserved."),
    "too_large": Entry(413, "A size or a count is past its limit. The detail names both."),
    "credential_in_text": Entry(422, "The message holds a token, a secret or a private key."),
    "client_id_reused": Entry(422, "The id was used before, for other content or another recipient."),
    "unsupported_type": Entry(422, "The recipient does not accept this type or version."),
    "invalid_payload": Entry(422, "The data does not fit the recipient's schema."),
    "rate_limited": Entry(429, "The sender or its account has used up this minute's sends."),
    "agent_busy": Entry(429, "The recipient's mailbox is full."),
    "store_unavailable": Entry(503, "The outcome is unknown. Retrying with the same client_id is safe."),
}


class Refusal(Exception):
    """The mesh said no. `detail` says what happened and what to do next.

    `retry_after` is set, in seconds, exactly when the same call may succeed later.
    """

    client_id: str | None = None
    """For a send whose outcome is unknown: the id to retry with."""

    def __init__(self, code: str, detail: str, retry_after: float | None = None) -> None:
        super().__init__(code, detail, retry_after)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"

    @property
    def status(self) -> int:
        return CATALOGUE[self.code].status

    def to_json(self) -> dict[str, Any]:
        """The keyword arguments that build this refusal again."""
        return {"code": self.code, "detail": self.detail, "retry_after": self.retry_after}


class Closed(Refusal):
    """The program has closed the mesh, or its connection to it."""

    def __init__(self) -> None:
        super().__init__("store_unavailable", "This mesh or connection is closed. Open it again.")


class Reject(Exception):
    """Raised by a handler to make its message a dead letter at once."""


def invalid(field: str, problem: str) -> Refusal:
    return Refusal("invalid_request", f"`{field}` {problem}.")


def too_large(field: str, limit: str, advice: str = "Send less") -> Refusal:
    return Refusal("too_large", f"`{field}` is past its limit of {limit}. {advice}.")


# The next three never repeat what was asked for: a hidden thing and a missing one get the very same words.


def not_a_member() -> Refusal:
    return Refusal(
        "not_a_member", "You are in no such conversation or thread. List your conversations to find its id."
    )


def message_not_found() -> Refusal:
    return Refusal("message_not_found", "You have no such message here. Check its id.")


def participant_not_found(suggestions: list[str] | None = None) -> Refusal:
    advice = f"Did you mean {' or '.join(suggestions)}?" if suggestions else "Look in the directory."
    return Refusal("participant_not_found", f"You can reach nobody under that name. {advice}")
