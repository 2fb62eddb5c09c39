"""The names under which mesh files are stored."""

from pathlib import Path

import pytest

from hardgrasp.pipeline.meshes.names import stored_names


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["parts"], {"parts/a.stl": "parts/a.stl"}),
        (["/desk/parts"], {"/desk/parts/a.stl": "parts/a.stl"}),
        (["/data/acme"], {"/data/acme/a.stl": "a.stl", "/data/acme/big/b.stl": "big/b.stl"}),
        ([], {"/data/acme/a.stl": "a.stl", "/home/ann/b.stl": "b.stl"}),
        ([], {"/data/old/x/a.stl": "old/x/a.stl", "/data/new/x/a.stl": "new/x/a.stl"}),
        ([], {"a.stl": "a.stl", "/data/acme/a.stl": "acme/a.stl"}),
        (["/"], {"/data/a.stl": "a.stl"}),
    ],
)
def test_a_name_tells_files_apart_and_no_more_of_where_they_lie(given, names, monkeypatch):
    monkeypatch.setattr(Path, "cwd", lambda: Path("/desk"))
    assert stored_names(list(map(Path, names)), given) == list(names.values())
