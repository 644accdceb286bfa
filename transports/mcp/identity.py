"""Who a bridge is: its handle, and the token for that handle alone."""

import getpass
import re
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from hashlib import blake2b
from itertools import count
from pathlib import Path

import attrs
import filelock

from meshcore.client.home import home
from meshcore.client.manager import Manager
from meshcore.client.owner import Owner
from meshcore.model.handles import MESH, parse_handle
from meshcore.model.refusals import Refusal, invalid

from ..remote import connect
from .cards import project_folder, write_private


@attrs.frozen
class Identity:
    handle: str
    token: str = attrs.field(repr=False)
    instead_of: str | None = None
    """The folder's usual handle, if another live session has it."""

    @property
    def introduction(self) -> str:
        if self.instead_of is None:
            return f"Your handle is {self.handle}."
        return (
            f"Your handle is {self.handle}, because another live session in this folder has"
            f" {self.instead_of}. Tell your user so."
        )


async def establish(wanted: str | None, url: str, token: str, mesh_key: str, held: ExitStack) -> Identity:
    """Create the session if `token` may, and get its own token. `held` keeps a derived handle ours.

    `mesh_key` names the mesh among those that this home has used, so no token goes to another's server.
    """
    handle = parse_handle(wanted, "--as") if wanted and wanted.strip() else None
    if handle is not None and "/" not in handle:
        raise invalid("--as", f"must name a session, such as {handle}/writer: a model never acts as an owner")
    async with connect(url, token) as holder:
        if not isinstance(holder, Manager):
            if handle not in (None, holder.handle):
                raise Refusal("forbidden", f"MESHCORE_TOKEN belongs to {holder.handle}, and not to {handle}.")
            return Identity(holder.handle, token)
        records = home() / "sessions" / mesh_key
        records.mkdir(mode=0o700, parents=True, exist_ok=True)
        instead_of = None
        if handle is None:
            account = holder.handle if isinstance(holder, Owner) else _user_account()
            handle, instead_of = await _derive(holder, account, records, held)
        else:
            await _make_session(holder, handle)
        return Identity(handle, await _token_for(holder, handle, records), instead_of)


async def _derive(manager: Manager, account: str, records: Path, held: ExitStack) -> tuple[str, str | None]:
    """The first of this folder's handles that no live session has. The lock dies with its process."""
    busy = None
    for handle in _candidates(account, records):
        lock = filelock.FileLock(_record(records, handle, "lock"))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if _claimant(records, handle) in (None, str(project_folder())):
                busy = busy or handle
            continue
        if _claimant(records, handle) in (None, str(project_folder())):
            write_private(_record(records, handle, "folder"), str(project_folder()))
            if await _make_session(manager, handle):
                held.callback(lock.release)
                return handle, busy
        lock.release()
    raise AssertionError("the candidates never end")


def _candidates(account: str, records: Path) -> Iterator[str]:
    folder = project_folder()
    base = f"{account}/{_slug(folder.name) or 'session'}"
    if _claimant(records, base) not in (None, str(folder)):  # Two folders of one name share no mailbox.
        base += f"-{blake2b(bytes(folder), digest_size=3).hexdigest()}"
    yield base
    yield from (f"{base}-{number}" for number in count(2))


def _claimant(records: Path, handle: str) -> str | None:
    path = _record(records, handle, "folder")
    return path.read_text(encoding="utf-8") if path.exists() else None


async def _make_session(manager: Manager, handle: str) -> bool:
    """False if the handle is an agent's: a program's, which only an explicit `--as` may share."""
    try:
        await manager.configure(handle, kind="session")
    except Refusal as refusal:
        if refusal.code != "handle_taken":
            raise
        return (await manager.configure(handle)).kind == "session"
    return True


async def _token_for(manager: Manager, handle: str, records: Path) -> str:
    """It is kept between runs, so that restarts do not pile up tokens."""
    path = _record(records, handle, "token")
    with suppress(FileNotFoundError, Refusal):
        token = path.read_text(encoding="utf-8")
        await manager.link.also(token)
        return token
    token = await manager.token(handle, label="MCP bridge")
    write_private(path, token)
    return token


def _record(records: Path, handle: str, suffix: str) -> Path:
    return records / f"{handle.replace('/', '.')}.{suffix}"


def _user_account() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        if (name := _slug(getpass.getuser())) not in ("", MESH):
            return name
    return "user"


def _slug(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", plain).strip("-")[:48]
