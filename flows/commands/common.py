"""What several subcommands share."""

import os


def quiet_prefect() -> None:
    """Keeps Prefect's log off the terminal, which has a progress bar. The UI still gets it."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
