"""What people type, as the values that commands take. Judging those values is left to the commands."""

import json
import re
from collections.abc import Mapping
from typing import Any

from quart import request
from werkzeug.datastructures import MultiDict

from meshcore.model.refusals import invalid

Form = Mapping[str, str]

_WHOLE = re.compile(r"[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}")
_OWN_PATH = re.compile(r"/me([/?][!-~]*)?")


async def posted() -> MultiDict[str, str]:
    """Browsers send every line end as CRLF, which nobody typed."""
    form = await request.form
    return MultiDict((name, value.replace("\r\n", "\n")) for name, value in form.items(multi=True))


def text(form: Form, name: str) -> str | None:
    return form.get(name, "").strip() or None


def flag(form: Form, name: str) -> bool:
    return bool(form.get(name))


def whole(form: Form, name: str) -> int | None:
    typed = text(form, name)
    if typed is not None and not _WHOLE.fullmatch(typed):
        raise invalid(name, "must be a whole number, such as 50")
    return None if typed is None else int(typed.replace(",", ""))


def words(form: Form, name: str) -> list[str]:
    return re.findall(r"[^\s,;]+", form.get(name, ""))


def parsed_json(form: Form, name: str) -> Any:
    typed = text(form, name)
    try:
        return None if typed is None else json.loads(typed)
    except json.JSONDecodeError as error:
        raise invalid(
            name, f"is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}"
        ) from None
    except (RecursionError, ValueError):
        raise invalid(name, "is nested too deeply, or has a number that is too long") from None


def moment(form: Form, name: str) -> str | None:
    """The page's script adds the browser's offset. Without the script, the page's times are in UTC."""
    typed = text(form, name)
    return typed if typed is None or typed.endswith("Z") else f"{typed}Z"


def way_back(form: Form, default: str) -> str:
    """Where a form asks to return to, if that is on this page."""
    back = form.get("back", "")
    return back if _OWN_PATH.fullmatch(back) and "\\" not in back and "/." not in back else default
