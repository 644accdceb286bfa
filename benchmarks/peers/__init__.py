"""Other systems, each driven through the shared workloads by its own client."""

import os

# a2a-sdk reads this on import. Its tracing is costly even when nothing collects the spans.
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"
