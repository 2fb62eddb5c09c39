"""Fills in a page's template. Whatever a user wrote is escaped."""

import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from grasp_data.files import write_whole

from ..wording import count, percent, weight
from .gallery import data_uri
from .glossary import GLOSSARY, terms_used
from .stage import FAILURE, SUCCESS
from .tables import breakable, width_needed


def with_code(text: str) -> Markup:
    """Escapes one of our own sentences, and sets what it has between backticks as code."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters.update(
    breakable=breakable, count=count, percent=percent, weight=weight, with_code=with_code
)
_TEMPLATES.globals.update(
    data_uri=data_uri,
    failure_colour=FAILURE,
    glossary=GLOSSARY,
    success_colour=SUCCESS,
    terms_used=terms_used,
    width_needed=width_needed,
)


def write_page(template: str, folder: Path, file: str = "report.html", **values: Any) -> Path:
    """Writes a page into `folder`. Unless it is given a `name`, it takes the folder's."""
    page = _TEMPLATES.get_template(template).render({"name": folder.resolve().name} | values)
    path = folder / file
    write_whole(path, page.encode(errors="replace"))
    return path
