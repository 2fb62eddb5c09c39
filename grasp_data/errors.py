class DataError(Exception):
    """A dataset is missing, damaged, foreign or too new. The message says which."""
