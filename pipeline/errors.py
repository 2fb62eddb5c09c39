class BuildError(Exception):
    """A build cannot go on as it was asked for. The message is for the user and names the cause."""
