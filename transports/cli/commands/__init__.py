"""The subcommands. main.py lists them, and imports only the one that is run."""
