"""The ways in: the command line, Prefect flows and their deployments.

It is imported as `hardgrasp.flows`.
"""

import os

if __name__ != "hardgrasp.flows":  # A second name would make a second copy of every class.
    raise ImportError(f"import hardgrasp.flows, and not {__name__}")

# Prefect's telemetry is off only with both, and it reads them when it is imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
