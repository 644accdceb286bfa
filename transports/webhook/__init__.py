"""Serving agents by signed HTTP POSTs. Until some agent has a webhook, all this costs is one parked call."""

from .service import deliver

__all__ = ["deliver"]
