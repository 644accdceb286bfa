"""The running mesh: actors, their supervisor, and the commit cycle that gives them their turns."""
