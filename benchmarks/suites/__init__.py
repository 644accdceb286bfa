"""Each module here defines one `suite`, and is found by its file name."""
