"""Sets and exports at addresses such as `s3://bucket/name`, by way of fsspec.

Nothing here asks about a bucket itself, so keys that are limited to a prefix are enough.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from grasp_data.errors import HIDDEN, PASSWORD_IN_ADDRESS, DataError
from grasp_data.files import CARD, MANIFEST, sha256, whole_file

LATEST = "latest"
"""The name of a series' link to its newest set. At an address, it is a file that names that set."""
UNFINISHED = ".unfinished"
"""A file that lists the files of an upload that is under way, or that was cut off."""
PROBE = ".probe"
"""An empty file that is written and removed, to learn whether an address can be written to."""
OBJECT_STORES = {"s3", "gcs", "abfs"}
"""The protocols that have no folders. Asked to make one, they would make the bucket."""
CHUNK_BYTES = 2**22
"""How much of a file is downloaded at a time."""

_PROTOCOL = re.compile(r"([a-zA-Z][\w+.-]+)(::|:/)")
"""Matches the start of an address. It needs two characters, so a drive such as `C:/` is none."""


def is_address(place: str | os.PathLike[str]) -> bool:
    """Says whether it is an address, even after `Path` has made one slash of its two."""
    return bool(_PROTOCOL.match(os.fspath(place)))


def cached_set(place: str | os.PathLike[str]) -> tuple[str, Path]:
    """Returns a published set's own address, and a local folder with its manifest and its card.

    The folder is named by the manifest's hash, so no file that the manifest lists is ever stale.
    """
    from platformdirs import user_cache_path

    address = _normalised(place)
    with _reaching(address, "read") as (fs, root):
        if address.endswith(f"/{LATEST}") and fs.isfile(root):
            name = fs.cat_file(root).decode()
            address = address.removesuffix(LATEST) + name
            root = root.removesuffix(LATEST) + name
        try:
            manifest = fs.cat_file(f"{root}/{MANIFEST}")
        except FileNotFoundError:
            raise DataError(f"{address} is not a hardgrasp build: it has no {MANIFEST}") from None
    folder = user_cache_path("hardgrasp") / "sets" / hashlib.sha256(manifest).hexdigest()[:24]
    with whole_file(folder / MANIFEST, shared=True) as file:
        file.write(manifest)
    fetch(f"{address}/{CARD}", folder / CARD)
    return address, folder


def fetch(address: str, path: Path, digest: str | None = None) -> None:
    """Downloads one file, unless `path` already has the SHA-256 `digest`.

    If the address lacks the file, so will `path`.
    """
    if digest and path.is_file() and sha256(path) == digest:
        return
    with _reaching(address, "read") as (fs, source):
        # Where keys may not list a bucket, S3 denies access to a file that is simply not there.
        absent = FileNotFoundError if digest else (FileNotFoundError, PermissionError)
        try:
            with fs.open(source) as remote_file, whole_file(path, shared=True) as local_file:
                shutil.copyfileobj(remote_file, local_file, CHUNK_BYTES)
        except absent:
            path.unlink(missing_ok=True)


def digests_at(address: str, names: Iterable[str]) -> dict[str, str]:
    """Returns the SHA-256 of each of the files that is at the address now. It uses no cache."""
    digests = {}
    with _reaching(address, "read") as (fs, root):
        for name in names:
            try:
                with fs.open(f"{root}/{name}") as file:
                    digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            except FileNotFoundError:
                continue
    return digests


def is_published(place: str) -> bool:
    """Says whether there is a manifest at the address."""
    with _reaching(place, "read") as (fs, root):
        try:
            return f"{root}/{MANIFEST}" in fs.ls(root, detail=False)
        except FileNotFoundError:
            return False


def check_free(place: str | os.PathLike[str]) -> None:
    """Refuses an address that cannot be written to, or that holds more than a cut-off upload."""
    with _reaching(place, "write to") as (fs, root):
        _leftovers(fs, root, place)


def check_writable(place: str | os.PathLike[str]) -> None:
    """Refuses an address that cannot be written to, whatever it holds."""
    with _reaching(place, "write to") as (fs, root), _probe(fs, root):
        pass


def upload(folder: Path, names: list[str], place: str | os.PathLike[str]) -> None:
    """Sends the files, the manifest last, so that an upload that is cut off is never a set."""
    with _reaching(place, "write to") as (fs, root):
        for path in _leftovers(fs, root, place):
            fs.rm_file(path)
        fs.pipe_file(f"{root}/{UNFINISHED}", json.dumps(names).encode())
        for parent in {f"{root}/{name}".rpartition("/")[0] for name in names}:
            _make_folder(fs, parent)
        others = [name for name in names if name != MANIFEST]
        fs.put([str(folder / name) for name in others], [f"{root}/{name}" for name in others])
        if MANIFEST in names:
            fs.put_file(str(folder / MANIFEST), f"{root}/{MANIFEST}")
        fs.rm_file(f"{root}/{UNFINISHED}")


def point_latest(series: str, name: str) -> None:
    """Makes the `latest` of a series at an address refer to the set with this name."""
    with _reaching(series, "write to") as (fs, root):
        fs.pipe_file(f"{root}/{LATEST}", name.encode())


def _leftovers(fs: Any, root: str, place: str | os.PathLike[str]) -> set[str]:
    """Returns the files of an upload that was cut off, and refuses any other occupied address."""
    # If a listing is empty, s3fs asks about `root` as a file, which limited keys may not do.
    with _probe(fs, root) as probe:
        # A key that ends in a slash is the empty marker that a console makes for a new folder.
        files = {path for path in fs.find(root) if not path.endswith("/")} - {probe}
    marker = f"{root}/{UNFINISHED}"
    if marker in files and f"{root}/{MANIFEST}" not in files:
        return files & {f"{root}/{name}" for name in json.loads(fs.cat_file(marker))}
    if files or (fs.isfile(root) and fs.size(root)):
        raise DataError(f"{_normalised(place)} exists and is not empty: choose a new address")
    return set()


@contextmanager
def _probe(fs: Any, root: str) -> Iterator[str]:
    """Keeps an empty file under `root` for the time being, and gives its path."""
    _make_folder(fs, root)
    probe = f"{root}/{PROBE}"
    fs.pipe_file(probe, b"")
    try:
        yield probe
    finally:
        fs.rm_file(probe)


def _make_folder(fs: Any, path: str) -> None:
    """Makes a folder and its parents, on a file system that has folders."""
    protocols = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
    if OBJECT_STORES.isdisjoint(protocols):
        fs.makedirs(path, exist_ok=True)


def _normalised(place: str | os.PathLike[str]) -> str:
    """Returns the address with two slashes after its protocol, and none at its end."""
    return re.sub(r"^([\w+.-]+):/(?!/)", r"\1://", os.fspath(place)).rstrip("/")


@contextmanager
def _reaching(place: str | os.PathLike[str], verb: str) -> Iterator[tuple[Any, str]]:
    """Gives an address's file system and its path there. Any error becomes a `DataError`."""
    import fsspec

    address = _normalised(place)
    try:
        fs, root = fsspec.url_to_fs(address)
        fs.invalidate_cache()
        yield fs, root
    except DataError:
        raise
    except Exception as error:  # Each back end has its own kinds.
        # A back end may quote any piece of the password, and so would a traceback of its error.
        cause = str(error) or repr(error)
        login = PASSWORD_IN_ADDRESS.search(address)
        if login:
            password = login["password"]
            for piece in re.findall(r"\w+", f"{password} {unquote(password)}"):
                cause = re.sub(rf"(?<![^\W\d]){piece}(?!\w)", HIDDEN, cause)
        raise DataError(f"cannot {verb} {address}: {cause}") from (None if login else error)
