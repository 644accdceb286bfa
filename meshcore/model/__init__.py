"""Plain values: names, messages, settings, commands and refusals. Nothing here decides anything."""
