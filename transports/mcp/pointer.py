"""The only words that a wake ever carries. Some clients show them as the user's own, so no peer has a say."""

_ENDING = "waiting. Call the meshcore `read` tool."


def pointer(count: int) -> str:
    return f"meshcore: {count:d} {'message is' if count == 1 else 'messages are'} {_ENDING}"


def is_pointer(prompt: str) -> bool:
    """Whether a prompt is a wake coming back to us, and not something that the user typed."""
    return _ENDING in prompt
