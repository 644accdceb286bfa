"""Telling an idle session that mail is waiting."""
