"""Every REST route, and the command that it stands for. The server and the OpenAPI document are built from this.

A command's fields come from the path, and then from the query on GET and DELETE or the JSON body otherwise.
"""

import re
from functools import cached_property
from typing import Any, get_args

import attrs

from meshcore.model import actions, commands, management, queries
from meshcore.model.commands import Command
from meshcore.model.settings import ACCOUNT_SETTINGS, AGENT_SETTINGS, Settings

MAX_WAIT_SECONDS = 60


def fields_of(kind: type, *only: str) -> dict[str, "attrs.Attribute[Any]"]:
    """`query` is spelled `q` in a URL."""
    return {
        "q" if field.name == "query" else field.name: field
        for field in attrs.fields(kind)
        if field.init and (not only or field.name in only)
    }


@attrs.frozen(slots=False)
class Route:
    line: str
    """The method and the path."""
    name: str
    command: type[Command[Any]]
    summary: str
    status: int = 200
    fixed: dict[str, Any] = attrs.field(factory=dict)
    """Fields that the route sets itself."""
    takes: dict[str, "attrs.Attribute[Any]"] | None = None
    """What a request may give, if not all the command's other fields."""

    @cached_property
    def method(self) -> str:
        return self.line.split()[0]

    @cached_property
    def path(self) -> str:
        return self.line.split()[1]

    @cached_property
    def has_body(self) -> bool:
        return self.method not in ("GET", "DELETE")

    @cached_property
    def parameters(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @cached_property
    def fields(self) -> dict[str, "attrs.Attribute[Any]"]:
        """What the query or the body may hold."""
        if self.takes is not None:
            return self.takes
        settled = {*self.fixed, *self.parameters, *(["handle"] if "account" in self.parameters else [])}
        return {name: field for name, field in fields_of(self.command).items() if name not in settled}

    @cached_property
    def required(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.default is attrs.NOTHING]

    @cached_property
    def listed_as(self) -> str:
        """The key that holds a listing's entries: the last word of the path."""
        return self.path.rpartition("/")[2].replace("-", "_")

    @cached_property
    def result(self) -> Any:
        """The R of its `Command[R]`."""
        return get_args(vars(self.command)["__orig_bases__"][0])[0]


_AGENT = fields_of(Settings, *AGENT_SETTINGS) | fields_of(management.Configure, "kind")
_ACCOUNT = fields_of(Settings, *ACCOUNT_SETTINGS)
_ASK = fields_of(commands.Send) | fields_of(commands.Ask, "timeout")
_TOKEN = fields_of(management.IssueToken, "handle", "expires_in", "label")
# Otherwise a script that lost its variable would hand an agent the caller's own powers.
_TOKEN["handle"] = _TOKEN["handle"].evolve(default=attrs.NOTHING, type=str)

# fmt: off
SECTIONS = {
    "Messages": [
        Route("POST /v1/messages", "send", commands.Send, "Send a message", 201),
        Route("POST /v1/ask", "ask", commands.Ask, "Send a request, and wait for its answer", takes=_ASK),
        Route("POST /v1/read", "read", commands.Read, "Lease waiting messages to a reader"),
        Route("POST /v1/ack", "ack", commands.Ack, "Acknowledge messages"),
        Route("POST /v1/nack", "nack", commands.Nack, "Count a failure, or reject messages"),
        Route("POST /v1/renew", "renew", commands.Renew, "Keep messages for another lease"),
        Route("GET /v1/mailbox", "peek", queries.Peek, "Look at waiting mail or notices, leasing none"),
        Route("GET /v1/messages/{id}", "message", queries.GetMessage, "A message, with its status"),
        Route("GET /v1/messages/{id}/ending", "ending", commands.AwaitEnding, "How a request ended, or null"),
        Route("POST /v1/images", "upload", actions.Upload, "Upload an image", 201, takes={}),
        Route("GET /v1/images/{id}", "image", queries.GetImage, "Download an image"),
    ],
    "Conversations": [
        Route("GET /v1/channels", "conversations", queries.Conversations, "List conversations"),
        Route("GET /v1/channels/{channel}", "conversation", queries.GetConversation, "One conversation"),
        Route("GET /v1/channels/{channel}/messages", "history", queries.History, "History, oldest first"),
        Route("GET /v1/channels/{channel}/transcript", "channel_transcript", queries.Transcript,
              "A conversation, with every attempt and outcome"),
        Route("DELETE /v1/channels/{channel}", "leave", actions.Leave, "Leave a conversation or a group"),
        Route("GET /v1/export", "export", queries.Export, "Every conversation, as JSON Lines", takes={}),
        Route("GET /v1/stats", "stats", queries.Stats, "Figures for each peer"),
    ],
    "Threads": [
        Route("GET /v1/threads/{thread_id}", "thread", queries.GetThread, "A thread's turns, cost and guards"),
        Route("GET /v1/threads/{thread_id}/transcript", "transcript", queries.Transcript,
              "A thread, with every attempt and outcome"),
        Route("POST /v1/threads/{thread_id}/close", "close_thread", actions.CloseThread, "Close a thread"),
        Route("POST /v1/threads/{thread_id}/reopen", "reopen", actions.ReopenThread, "Reopen a thread (owner)"),
        Route("POST /v1/escalations", "escalate", actions.Escalate, "Put a decision to the owner or delegate"),
    ],
    "Directory and groups": [
        Route("GET /v1/whoami", "whoami", queries.WhoAmI, "The token's holder; null for the operator"),
        Route("GET /v1/agents", "directory", queries.Directory, "Search the directory"),
        Route("GET /v1/agents/{handle}", "look_up_name", queries.LookUp, "An account's or global name's entry"),
        Route("GET /v1/agents/{account}/{name}", "look_up", queries.LookUp, "An agent's directory entry"),
        Route("GET /v1/groups", "channels", queries.Groups, "Search the groups that may be joined"),
        Route("POST /v1/channels", "create_channel", actions.CreateGroup, "Create a group", 201),
        Route("POST /v1/channels/{channel}/join", "join", actions.Join, "Join an open group"),
        Route("POST /v1/channels/{channel}/invite", "invite", actions.Invite, "Add somebody to a group"),
        Route("POST /v1/channels/{channel}/expel", "expel", actions.Expel, "Take somebody out of a group"),
    ],
    "Review": [
        Route("GET /v1/held", "held", queries.Held, "Messages that wait for a decision (owner)"),
        Route("POST /v1/messages/{id}/approve", "approve", actions.Decide, "Approve a held message (owner)",
              fixed={"approve": True}),
        Route("POST /v1/messages/{id}/deny", "deny", actions.Decide, "Deny a held message (owner)",
              fixed={"approve": False}),
        Route("GET /v1/dead-letters", "dead_letters", queries.DeadLetters, "List dead letters"),
        Route("POST /v1/messages/{id}/retry", "retry", actions.Retry, "Queue a dead letter again",
              fixed={"discard": False}),
        Route("POST /v1/messages/{id}/discard", "discard", actions.Retry, "Take a dead letter off the list",
              fixed={"discard": True}),
        Route("POST /v1/messages/{id}/dismiss", "dismiss", actions.Dismiss, "Dismiss an escalation or notice"),
    ],
    "Management": [
        Route("GET /v1/participants", "agents", management.Participants, "Agents and sessions, with settings"),
        Route("PUT /v1/agents/{account}/{name}", "configure", management.Configure,
              "Create an agent or session, or change the settings given", takes=_AGENT),
        Route("PATCH /v1/agents/{account}/{name}", "change", management.Configure,
              "Change the settings given, creating nothing", fixed={"create": False}, takes=_AGENT),
        Route("DELETE /v1/agents/{account}/{name}", "remove", management.Remove, "Remove an agent or session"),
        Route("PATCH /v1/account", "change_account", management.Configure,
              "Change the owner's own account", takes=_ACCOUNT),
        Route("PUT /v1/accounts/{account}", "configure_account", management.Configure,
              "Create an account, or change the settings given", takes=_ACCOUNT),
        Route("POST /v1/tokens", "token", management.IssueToken, "Issue a token", 201, takes=_TOKEN),
        Route("GET /v1/tokens", "tokens", management.Tokens, "List live tokens, without their secrets"),
        Route("DELETE /v1/tokens/{id}", "revoke", management.Revoke, "End a token, now or later"),
        Route("PUT /v1/rates", "set_rate", management.SetRate, "Set sends per minute (operator)"),
    ],
}
# fmt: on

ROUTES = [route for routes in SECTIONS.values() for route in routes]
