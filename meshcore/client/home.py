"""Where meshcore keeps a user's state."""

import os
from pathlib import Path


def home() -> Path:
    """`$MESHCORE_HOME`, or the platform's user data folder. It is created readable by its user only."""
    import platformdirs

    path = Path(
        os.environ.get("MESHCORE_HOME", "").strip() or platformdirs.user_data_dir("meshcore")
    ).expanduser()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
