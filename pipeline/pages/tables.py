"""Lets a table fit any window. Where its columns have no room, each row becomes a card."""

import math
import re
from collections.abc import Mapping, Sequence

from markupsafe import Markup

MAX_WORD_CHARS = 14
"""A longer word, such as a file's or a planner's name, may be broken over lines."""
MAX_PHRASE_CHARS = 12
"""A column has room for this many characters of a cell on one line, if it has that many."""
CHARACTER_WIDTH = 0.72
"""The width that is allowed for a character, in em. It is enough for bold digits."""
PADDING = 1.0
"""The space between two columns, in em."""


def breakable(value: object) -> Markup:
    """Escapes a value, and lets a line end inside its long words, best after punctuation."""
    words = str(value).split(" ")
    return Markup(" ").join(Markup("<wbr>").join(_pieces(word)) for word in words)


def width_needed(table: Sequence[Mapping[str, object]]) -> int:
    """Estimates the width, in em, below which a table's columns no longer fit side by side."""
    width = 0.0
    for heading in table[0]:
        cells = [str(row[heading]) for row in table]
        words = " ".join([heading, *cells]).split()
        unbroken = max((len(piece) for word in words for piece in _pieces(word)), default=0)
        phrase = min(max(map(len, cells)), MAX_PHRASE_CHARS)
        width += CHARACTER_WIDTH * max(unbroken, phrase) + PADDING
    return math.ceil(width)


def _pieces(word: str) -> list[str]:
    if len(word) <= MAX_WORD_CHARS:
        return [word]
    return re.findall(rf"[^./:_]{{0,{MAX_WORD_CHARS - 1}}}.", word, re.DOTALL)
