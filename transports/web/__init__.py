"""The owner's page at /me: rendered on the server, from the same commands that every client uses."""
