"""The mesh over HTTP: the server, and everything that it serves."""
