"""`/v1/stream`: the core's commands and results over a WebSocket."""
