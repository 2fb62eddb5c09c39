"""What several subcommands share."""

import os


def quiet_prefect() -> None:
    """The progress bar speaks here. The log still goes to Prefect's UI."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
