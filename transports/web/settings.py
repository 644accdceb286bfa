"""The form for an agent's or an account's settings."""

import json
from collections.abc import Callable
from hashlib import blake2b
from typing import Any, Literal

import attrs

from meshcore.model.convert import converter
from meshcore.model.settings import ACCOUNT_SETTINGS, AGENT_SETTINGS, Settings
from meshcore.model.views import Participant

from . import forms
from .forms import Form


@attrs.frozen
class Field:
    name: str
    label: str
    help: str
    read: Callable[[Form, str], Any] = forms.text
    control: Literal["line", "number", "lines", "code", "choice", "flag"] = "line"

    @property
    def choices(self) -> list[str]:
        options: list[str] = attrs.fields_dict(Settings)[self.name].metadata["schema"]["enum"]
        return options


def _admits(form: Form, name: str) -> str | list[str]:
    typed = form.get(name, "").strip().lower()
    return typed if typed in ("anyone", "team") else forms.words(form, name)


def _accepts(form: Form, name: str) -> Any:
    is_json = form.get(name, "").lstrip().startswith(("{", "["))
    return forms.parsed_json(form, name) if is_json else forms.words(form, name) or None


SECTIONS = {
    "In the directory": [
        Field("description", "Description", "What others read in the directory.", control="lines"),
        Field("name", "Global name", "A second, short address, such as `sage`."),
    ],
    "Who may write": [
        Field("visibility", "Visibility", "A private one takes your account and its team.", control="choice"),
        Field("admits", "Admits", "When public: `anyone`, `team`, or accounts and handles.", _admits),
        Field("team", "Team", "Other accounts that may reach your private agents.", forms.words),
        Field("blocked", "Blocked", "Accounts and handles, kept out of open conversations too.", forms.words),
        Field(
            "one_way", "One-way notice", "If set, it takes nothing, and senders read this.", control="lines"
        ),
    ],
    "Stand-ins": [
        Field("answered_by", "Answered by", "The agent that takes messages sent to your account's handle."),
        Field("delegate", "Delegate", "The agent that takes your escalations."),
    ],
    "Mail": [
        Field(
            "capacity",
            "Capacity",
            "The most unacknowledged messages. Blank is no limit.",
            forms.whole,
            "number",
        ),
        Field("queue", "Queue mail", "Off, it takes messages only while it is served.", forms.flag, "flag"),
        Field("webhook", "Webhook", "A URL that its messages are posted to."),
        Field(
            "accepts",
            "Accepts",
            "Types, or JSON with versions and schemas. Blank takes all.",
            _accepts,
            "code",
        ),
    ],
    "Guards": [
        Field("confirm", "Hold for approval", "Types that wait for you; `*` for all.", forms.words),
        Field("max_turns", "Most turns", "In one thread. Blank is the mesh's limit.", forms.whole, "number"),
        Field("max_cost", "Most cost", "Of one thread, such as `2.50`. Blank is no limit."),
        Field("allow_api_keys", "Allow API keys", "Let messages carry providers' keys.", forms.flag, "flag"),
    ],
    "Waking an idle session": [
        Field("wake", "Woken by", "Whose mail wakes it.", control="choice"),
        Field("wake_on_mention", "Wake on a mention", "In a group channel's post.", forms.flag, "flag"),
    ],
}


def sections(participant: Participant) -> dict[str, list[tuple[Field, str, str]]]:
    """Each field that applies, with its value as text and that text's fingerprint."""
    names = ACCOUNT_SETTINGS if participant.kind == "owner" else AGENT_SETTINGS
    values = {name: _as_text(value) for name, value in converter.unstructure(participant.settings).items()}
    filled = {
        title: [(f, values[f.name], _fingerprint(values[f.name])) for f in fields if f.name in names]
        for title, fields in SECTIONS.items()
    }
    return {title: fields for title, fields in filled.items() if fields}


def changes(form: Form) -> dict[str, Any]:
    """Only what was edited, so that saving does not undo a change made elsewhere since the form was shown."""
    return {
        field.name: field.read(form, field.name)
        for fields in SECTIONS.values()
        for field in fields
        if form.get(f"was.{field.name}") not in (None, _fingerprint(form.get(field.name, "")))
    }


def _as_text(value: Any) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "on"
        case list():
            return ", ".join(value)
        case dict():
            return json.dumps(value, indent=2, ensure_ascii=False)
    return str(value)


def _fingerprint(text: str) -> str:
    return blake2b("\n".join(text.strip().splitlines()).encode(), digest_size=8).hexdigest()
