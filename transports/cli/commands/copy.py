"""`meshcore copy`."""

from typing import Annotated

import typer

from meshcore.model.refusals import Refusal, invalid

from .. import output
from ..running import App

_SUMMARY = {"participants": "participants", "messages": "messages", "mail": "pending", "blobs": "images"}

app = App()


@app.verb("copy")
def copy(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The mesh's SQLite file.")],
    url: Annotated[str, typer.Argument(metavar="URL", help="A postgresql:// database with no mesh in it.")],
) -> None:
    """Copy a whole mesh from SQLite to PostgreSQL, and compare the two. Stop its server first."""
    url = url.strip()
    if "://" in file or not url.startswith(("postgresql://", "postgres://")):
        raise invalid("url", "comes second, and starts with postgresql://. Write `meshcore copy FILE URL`")
    try:
        from meshcore.store.copying import copy_mesh
    except ModuleNotFoundError as error:
        detail = "PostgreSQL needs psycopg. Install meshcore with its `postgres` extra."
        raise Refusal("store_unavailable", detail) from error

    with output.progress("Copying and comparing", "rows") as report:
        rows = copy_mesh(file, url, report)
    output.show_fields({label: f"{rows[table]:,}" for table, label in _SUMMARY.items()})
    output.say(f"Copied {sum(rows.values()):,} rows, and every one read back the same.")
    output.note(
        f"Start the nodes with `meshcore serve --db URL`. Do not serve {file} again: its mail would come twice."
    )
