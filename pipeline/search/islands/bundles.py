"""Packs a shard's meshes into one `.tar.gz`, since each object has dozens of small files.

Gzip streams may be joined end to end, and so may a tar file's members. A worker thus packs each
object's files, and the coordinator only joins them.
"""

import gzip
import tarfile
from collections.abc import Iterable, Mapping


def bundle(files: Mapping[str, str | bytes]) -> bytes:
    """Packs files, given by their paths in `meshes/`. Equal files give equal bytes."""
    blocks = []
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        member = tarfile.TarInfo(f"meshes/{name}")
        member.size = len(data)
        padding = bytes(-len(data) % tarfile.BLOCKSIZE)
        blocks += [member.tobuf(), data, padding]
    return gzip.compress(b"".join(blocks), compresslevel=6, mtime=0)


def joined(bundles: Iterable[bytes]) -> bytes:
    """Returns the archive of all these bundles, which ends with the two empty blocks of a tar."""
    return b"".join([*bundles, gzip.compress(bytes(2 * tarfile.BLOCKSIZE), mtime=0)])
