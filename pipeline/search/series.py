"""Keeps a series of dated builds in one folder, and links `latest` to the newest that verifies."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from grasp_data import DataError, open_build, verify
from grasp_data.exports import REPORT, copy_set
from grasp_data.files import MANIFEST
from grasp_data.remote import LATEST, check_writable, is_address, is_published, point_latest

from ..config.fingerprint import Fingerprint
from ..config.settings import Settings
from ..errors import BuildError, Busy, PlannerError
from ..pages.readme import own_card
from ..runtime.folder import locked, manifest_at

Series = Literal["fresh", "harden"]
"""Each build starts from new random objects, or from the latest build's objects and policy."""

GIVEN_UP = ".given-up"
"""The file that marks a build that was refused, and would be again."""
DATE_FORMAT = "%Y-%m-%d_%H%M%S"
"""A build's folder is named by its scheduled time in UTC, in this format."""
DATED = "[0-9][0-9][0-9][0-9]-??-??_??????"
"""The glob pattern of those names."""


@contextmanager
def next_in_series(
    settings: Settings,
    series: Series,
    when: datetime,
    publish: str | None = None,
    keep: int | None = None,
) -> Iterator[Settings]:
    """Yields the settings of the build for `when`. Once that is made, it is verified and linked.

    `settings.out` is the series' folder. Only one of its builds runs at a time. If the newest
    was interrupted, it is resumed in place of a new one. Finished builds are then copied to the
    address `publish`, and all but the last `keep` are deleted here.
    """
    if series == "harden" and settings.islands.objects:
        raise BuildError("a large set hardens as it grows: raise objects, and give no series")
    root = settings.run.folder
    latest = root / LATEST
    if latest.exists() and not latest.is_symlink():
        raise BuildError(f"{latest} is in the way: that name is for the link to the newest build")
    with locked(root):
        name = when.astimezone(UTC).strftime(DATE_FORMAT)
        dated = _interrupted(settings, series) or _dated(settings, series, name)
        try:
            yield dated
            if problems := verify(dated.run.folder):
                raise BuildError(f"{dated.run.folder} does not verify: {'; '.join(problems)}")
        except (BuildError, DataError) as error:
            if dated.run.folder.is_dir() and not isinstance(error, PlannerError | Busy):
                (dated.run.folder / GIVEN_UP).touch()
            raise
        _link_latest(dated.run.folder)
        if publish:
            _publish(_finished(root), publish.rstrip("/"))
        if keep:
            _prune(settings, keep)


def check_options(series: Series | None, publish: str | None, keep: int | None) -> None:
    """Refuses options that would fail after the work. It tests the address by writing to it."""
    if not series and (publish or keep is not None):
        raise BuildError("publish and keep belong to a series: give series, or export the one set")
    if keep is not None and keep < 1:
        raise BuildError(f"a series keeps at least its latest set, not {keep}")
    if publish and not is_address(publish):
        raise BuildError("publish takes an address, such as s3://bucket/name or file:///srv/sets")
    if publish:
        check_writable(publish)


def _link_latest(build: Path) -> None:
    """Points the `latest` link beside a build at it, in one atomic step.

    The link is relative, so that the series can be moved.
    """
    link = build.parent / f".{LATEST}.new"
    link.unlink(missing_ok=True)
    link.symlink_to(build.name, target_is_directory=True)
    link.replace(build.parent / LATEST)


def _finished(root: Path) -> list[Path]:
    """Returns the finished builds, the oldest first. A build has its report once it is whole."""
    builds = (path for path in sorted(root.glob(DATED)) if not path.is_symlink())
    return [
        path
        for path in builds
        if all((path / name).is_file() for name in (MANIFEST, REPORT))
        and not (path / GIVEN_UP).exists()
    ]


def _publish(builds: list[Path], place: str) -> None:
    """Uploads the newest build, after those just before it whose uploads have failed."""
    lacking = takewhile(lambda build: not is_published(f"{place}/{build.name}"), reversed(builds))
    for folder in reversed(list(lacking)):
        build = open_build(folder)
        copy_set(build, f"{place}/{folder.name}", own_card(build))
    point_latest(place, builds[-1].name)


def _prune(settings: Settings, keep: int) -> None:
    """Deletes all but the last `keep` finished builds.

    A build from which a remaining one started stays too, so that the latter can be made again.
    """
    root = settings.run.folder
    old = set(_finished(root)[:-keep])
    staying = [path for path in root.glob(DATED) if path not in old and (path / MANIFEST).exists()]
    recipes = [settings.flat(), *(open_build(path).manifest.settings for path in staying)]
    inputs = [Path(r.get(key) or "") for r in recipes for key in ("start_from", "policy")]
    needed = {name for path in (root / LATEST, *inputs) for name in path.resolve().parts}
    for build in (build for build in old if build.name not in needed):
        with suppress(Busy), locked(build):
            (build / MANIFEST).unlink()  # First, so that half a set is never taken for one.
            shutil.rmtree(build)


def _dated(settings: Settings, series: Series, name: str) -> Settings:
    """Returns the settings of the series' build with this name, from which its seed follows."""
    changes: dict[str, Any] = {
        "out": str(settings.run.folder / name),
        "seed": zlib.crc32(f"{settings.search.seed} {name}".encode()),
    }
    if series == "harden" and (latest := settings.run.folder / LATEST).exists():
        previous = open_build(latest)
        changes["start_from"] = str(previous.folder)
        if previous.manifest.settings["method"] == settings.search.method == "earl":
            changes["policy"] = str(previous.folder)
    return settings.replace(**changes)


def _interrupted(settings: Settings, series: Series) -> Settings | None:
    """Returns the settings of the newest build, if it is unfinished and these can finish it."""
    newest = max(settings.run.folder.glob(DATED), default=None)
    if (
        not newest
        or (newest / GIVEN_UP).exists()
        or newest.name == (settings.run.folder / LATEST).resolve().name
    ):
        return None
    dated = _dated(settings, series, newest.name)
    try:
        manifest_at(newest, Fingerprint.of(dated), unknown={"planner_hash"})
    except (BuildError, DataError):
        return None
    return dated
