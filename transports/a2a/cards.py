"""An agent's card: its entry in the directory, as the caller sees it."""

from typing import Any

from meshcore.model.settings import ANY_TYPE, UNTYPED
from meshcore.model.views import Listing

PROTOCOL_VERSION = "1.0"
_MODES = ["text/plain", "application/json"]
_PLAIN_SKILL = {
    "id": UNTYPED,
    "name": "Messages",
    "description": "Takes text, JSON data or both.",
    "tags": ["message"],
}


def card(agent: Listing, site: str) -> dict[str, Any]:
    url = f"{site}/a2a/{agent.handle}"
    accepts = {UNTYPED: [1]} if agent.accepts is None else agent.accepts
    skills = [_PLAIN_SKILL] if accepts.keys() & {UNTYPED, ANY_TYPE} else []
    skills += [
        _skill(type, versions) for type, versions in accepts.items() if type not in (UNTYPED, ANY_TYPE)
    ]
    return {
        "name": agent.handle,
        "description": agent.description or f"The {agent.kind} {agent.handle}.",
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": PROTOCOL_VERSION}
        ],
        "capabilities": {"streaming": True, "pushNotifications": False, "extendedAgentCard": False},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
        "defaultInputModes": _MODES,
        "defaultOutputModes": _MODES,
        "skills": skills,
    }


def _skill(type: str, versions: list[int]) -> dict[str, Any]:
    metadata = f'{{"meshcore": {{"type": "{type}", "schema_version": {max(versions, default=1)}}}}}'
    return {
        "id": type,
        "name": type,
        "description": f"Takes a data part of this type. Give the message the metadata {metadata}.",
        "tags": [type, *(f"v{version}" for version in versions)],
    }
