"""The error of a bad dataset, and how any message is kept free of passwords."""

import re

PASSWORD_IN_ADDRESS = re.compile(r"(?<=\w\w:/)/?[^\s:/]*:(?!/)(?P<password>\S+)@")
"""Matches the `user:password@` of an address.

It still matches once `Path` has made one slash of two, and if the password has a / or an @.
"""
HIDDEN = "***"
"""What is shown in a password's place."""


def without_passwords(text: str) -> str:
    """Hides the password of each address in the text, as in `ftp://me:***@host/set`."""
    return PASSWORD_IN_ADDRESS.sub(
        lambda found: f"{text[found.start() : found.start('password')]}{HIDDEN}@", text
    )


class DataError(Exception):
    """A dataset is missing, damaged, foreign or too new. The message says which."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))
