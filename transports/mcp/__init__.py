"""MCP, over streamable HTTP and over stdio, and the waking of idle coding sessions.

Nothing is imported here: hooks run after every tool call of a session, and must start quickly.
"""
