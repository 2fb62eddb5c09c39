"""Writes the data card of a set or an export: what it holds, its terms, and how it was made."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from textwrap import indent
from typing import Any

import jinja2
import numpy as np

from grasp_data import Build, Selection
from grasp_data.exports import CARD
from grasp_data.files import MANIFEST, write_whole
from grasp_data.manifest import Manifest, generation_file
from grasp_data.shards import Shards

from ..runtime.versions import current_versions
from .facts import SetFacts
from .recipes import recipe_of

MARK = "<!-- hardgrasp writes this file. Remove this line to keep your own changes. -->"
"""The line by which a card that we wrote is told from one that its owner wrote."""
UNSTATED = "not stated"
"""What a card says in place of a licence that nobody gave."""
HUB_LICENCES = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|l?gpl-3\.0|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odbl|odc-by"
)
"""The usual licences for data, among the identifiers that the Hugging Face Hub accepts."""


def write_readme(build: Build) -> None:
    """Writes a set's data card into its folder."""
    write_whole(build.folder / CARD, own_card(build))


def own_card(build: Build) -> bytes:
    """Returns a new data card for a set, or the existing one if the set's owner wrote that."""
    path = build.folder / CARD
    if path.exists() and MARK.encode() not in (theirs := path.read_bytes()):
        return theirs
    return data_card(Selection(build[-1])).encode(errors="replace")


def data_card(selection: Selection, exported: str = "", confident_only: bool = False) -> str:
    """Returns the Markdown of a selection's data card. For an export, `exported` is its format."""
    recipes, remade = _recipes(selection)
    flags = f"--format {exported}{' --confident-only' * confident_only} --out exported"
    masses, frictions, licences = (
        selection.read(f"objects/{name}") for name in ("mass", "friction", "licence")
    )
    facts = SetFacts.of(selection)
    terms = Counter(licence or UNSTATED for licence in licences)
    front_matter = _front_matter(list(terms), facts.grasps)
    template = Path(__file__).with_name("readme.md").read_text("utf-8")
    text = jinja2.Template(template, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
        front_matter={k: json.dumps(v) for k, v in front_matter.items()},
        mark=MARK,
        exported=exported,
        command=_code_block(f"hardgrasp export {' '.join(remade)} {flags}"),
        scenes=len(selection.scene_places),
        facts=facts,
        lightest=float(f"{1000 * masses.min():.3g}"),
        heaviest=float(f"{1000 * masses.max():.3g}"),
        frictions=" to ".join(f"{value:g}" for value in sorted({min(frictions), max(frictions)})),
        parts=_code_block(_mesh_lines(selection)),
        licences=_code_block(
            "\n".join(f"{name}: {n:,} of {len(masses):,}" for name, n in terms.items())
        ),
        hand=selection.gripper,
        hand_name=_code_block(selection.gripper["name"]),
        physics=selection.physics,
        recipes=recipes,
        version=current_versions()["hardgrasp"],
    )
    return f"{text}\n"


def _front_matter(licences: list[str], grasps: int) -> dict[str, Any]:
    """Returns the metadata that the Hugging Face Hub reads from the top of a card."""
    names = sorted(
        {"unknown" if n == UNSTATED else re.sub(r"\s+", "-", n.lower()) for n in licences}
    )
    known = sorted({n if n == "unknown" or HUB_LICENCES.fullmatch(n) else "other" for n in names})
    sizes = "n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B"
    return {
        "pretty_name": "hardgrasp grasps",
        "license": known[0] if len(known) == 1 else known,
        "task_categories": ["robotics"],
        "tags": ["grasping", "simulation", "hardgrasp"],
        "size_categories": [sizes[np.clip(len(str(grasps)) - 3, 0, len(sizes) - 1)]],
        "viewer": False,
    }


def _mesh_lines(selection: Selection) -> str:
    """Writes a line for each labelled mesh, with no folders, since older sets may store those."""
    from_meshes = (
        index
        for index, (file_number, _) in enumerate(selection.places)
        if selection.files[file_number].has("sources/file")
    )
    return "\n".join(
        f"{', '.join(Path(name).name for name in o.names) or o.id}: {1000 * o.mass:.4g} g, "
        f"friction {o.friction:g}, {o.split}, licence {o.licence or UNSTATED}"
        for o in map(selection.__getitem__, from_meshes)
    )


def _recipes(selection: Selection) -> tuple[list[tuple[dict[str, str], str]], list[str]]:
    """Returns each set's versions and the script that remakes it, and the remade files' paths."""
    sets = defaultdict(list)
    for one in selection.sets:
        folder = one.parts[0].path.parent
        sets[folder if (folder / MANIFEST).is_file() else one.path].append(one)
    recipes = []
    places = []
    for number, (place, chosen) in enumerate(sets.items(), 1):
        out = f"remade-{number}" if len(sets) > 1 else "remade"
        last = max(chosen, key=lambda one: one.index)
        manifest = Manifest.read(place) if place.is_dir() else Manifest(last.settings, {})
        recipes.append((manifest.versions, _code_block(recipe_of(manifest, last, out))))
        places += [
            out if isinstance(one, Shards) else f"{out}/{generation_file(one.index)}"
            for one in chosen
        ]
    return recipes, places


def _code_block(text: str) -> str:
    """Indents text as a Markdown block of code, in which nothing that a user wrote is markup."""
    return indent(text, "    ").rstrip()
