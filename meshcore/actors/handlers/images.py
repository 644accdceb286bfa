"""Uploading and fetching images."""

from math import inf

from ...model import views
from ...model.actions import Upload
from ...model.ids import image_id
from ...model.queries import GetImage
from ...model.records import Picture
from ...rules import access, images
from ..agent import AgentActor
from ..calls import handles
from ..timers import on_timer
from ..viewing import sight
from ..world import World
from .accounts import use_quota

_UNUSED = "image"


@handles(Upload)
def upload(world: World, me: AgentActor, command: Upload) -> views.Image:
    """The same bytes from the same uploader are the same image, so an upload is as safe to repeat as a send."""
    id = image_id(me.id, command.content)
    picture = world.ledger.pictures.get("", id)
    if picture is None:
        picture = Picture(me.id, me.profile.account, images.media_type(command.content), len(command.content))
        use_quota(
            world, picture.account, "image_bytes", _charge(picture), world.limits.image_bytes_per_account
        )
        if world.ledger.blobs.pop(id, b"") is not None:  # Unless this very cycle was about to remove it.
            world.ledger.blobs[id] = command.content
    else:
        world.timers.clear(picture.uploaded_at + images.UNUSED_IMAGE_SECONDS, _UNUSED, id)
    picture.uploaded_at = world.now
    world.ledger.pictures.put("", id, picture)
    world.timers.set(world.now + images.UNUSED_IMAGE_SECONDS, _UNUSED, id)
    return views.Image(id, picture.media_type, picture.size)


@handles(GetImage)
def get_image(world: World, me: AgentActor, command: GetImage) -> views.Image:
    id = command.id.strip()
    picture = world.ledger.pictures.get("", id)
    content = world.ledger.store.blob(id) if picture and _may_see(world, me, picture) else None
    if picture is None or content is None:
        raise images.image_not_found()
    return views.Image(id, picture.media_type, picture.size, content)


def _may_see(world: World, me: AgentActor, picture: Picture) -> bool:
    return access.oversees(me.profile, world.profile(picture.uploader)) or any(
        (seen := sight(world, me.profile, world.conversation(channel), left_too=True))
        and seq <= seen.up_to_seq
        for channel, seq in picture.first_seqs.items()
    )


@on_timer(_UNUSED)
def remove_if_unused(world: World, id: str, last_sent_at: float = inf) -> None:
    """One that was uploaded again since it was last sent is left to its timer."""
    picture = world.ledger.pictures.get("", id)
    if picture is not None and not picture.uses and picture.uploaded_at <= last_sent_at:
        world.timers.clear(picture.uploaded_at + images.UNUSED_IMAGE_SECONDS, _UNUSED, id)
        world.ledger.pictures.put("", id, None)
        world.ledger.blobs[id] = None
        use_quota(world, picture.account, "image_bytes", -_charge(picture))


def _charge(picture: Picture) -> int:
    """Even a tiny image takes a row and a timer."""
    return max(picture.size, 256)
