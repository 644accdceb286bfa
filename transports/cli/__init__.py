"""The `meshcore` command."""
