"""What each command does. Importing a module registers its handlers."""

from . import (
    accounts,
    groups,
    history,
    images,
    listings,
    overview,
    reading,
    requests,
    retention,
    review,
    sending,
    settling,
    tasks,
    threads,
    tokens,
    waking,
)

__all__ = [
    "accounts",
    "groups",
    "history",
    "images",
    "listings",
    "overview",
    "reading",
    "requests",
    "retention",
    "review",
    "sending",
    "settling",
    "tasks",
    "threads",
    "tokens",
    "waking",
]
