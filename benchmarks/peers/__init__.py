"""Other systems, each driven through the shared workloads by its own client."""
