"""Thin adapters, each turning its protocol into commands. Installed as `meshcore.transports`."""
