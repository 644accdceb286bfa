"""Benchmarks of meshcore beside its peers. Run `python -m benchmarks --help`."""
