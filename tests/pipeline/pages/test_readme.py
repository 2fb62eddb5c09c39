import re
import shlex
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import trimesh
import yaml

from grasp_data import open_build
from grasp_data.records import ENGINES
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.pages.readme import write_readme
from tests.grasp_data.sets import block, row_of, stored
from tests.support import data_of, tiny_flags


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch, no_workers):
    monkeypatch.chdir(tmp_path)


def card_of(folder):
    write_readme(open_build(folder))
    return Path(folder, "README.md").read_text()


def remake(card):
    """A real shell runs the card's script. Each `hardgrasp` in it is then run in this process."""
    section = card.split("## Remaking it")[1].split("## Citing it")[0]
    script = dedent("".join(re.findall(r"^    .*\n", section, re.MULTILINE)))
    stand_in = 'hardgrasp() { printf "%s\\0" "$@"; echo; read -r _; }\n'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["sh", "-ec", stand_in + script], **pipes) as shell:
        for line in shell.stdout:
            assert main(line.split("\0")[:-1]) == 0
            print(file=shell.stdin, flush=True)
    assert shell.returncode == 0


def test_it_states_licences_splits_masses_and_physics():
    objects = [block(licence="CC-BY-4.0"), block((2, 2, 9), "test", licence="Acme's own")]
    card = card_of(stored("set", objects, friction=0.7))
    front = yaml.safe_load(card.split("---\n")[1])
    assert front["license"] == ["cc-by-4.0", "other"]
    assert (front["task_categories"], front["size_categories"]) == (["robotics"], ["n<1K"])
    for fact in (
        "| train | 1 | 2 |\n| validation | 0 | 0 |\n| test | 1 | 2 |",
        "from 36 to 108 g",
        "Acme's own: 1 of 2",
        "Friction is 0.7 against the pads",
        "franka_panda",
        "MuJoCo",
        "@software",
    ):
        assert fact in card


@pytest.mark.parametrize(
    ("shard", "printed"), [(block(), "(1, 4, 4)"), (row_of([block()] * 2), "(2, 4, 4)")]
)
def test_its_example_runs(shard, printed, monkeypatch, capsys):
    card = card_of(stored("set", [shard]))
    assert yaml.safe_load(card.split("---\n")[1])["license"] == "unknown"
    assert ("2 that are predicted" in card) == (printed[1] == "2")
    monkeypatch.chdir("set")
    exec(card.split("```python\n")[1].split("```")[0])
    assert capsys.readouterr().out.strip() == printed


def labelled_by(engine, chance_engine, audit=(-1, -1), cells=(3, 9, 4)):
    """A block whose first grasp is kept, and whose second is not."""
    engines = {"engine": engine, "chance_engine": chance_engine}
    numbers = {key: np.full(2, ENGINES.index(name), np.uint8) for key, name in engines.items()}
    return block(cells, **numbers, audit=np.int8(audit), trials=np.full(2, 8, np.uint8))


@pytest.mark.parametrize(
    ("objects", "said", "unsaid"),
    [
        (
            [labelled_by("pybullet", "fast")],
            ["labels are simulated in PyBullet.", "Every chance is simulated by the fast engine."],
            ["predicted", "audited"],
        ),
        (
            [labelled_by("fast", "fast", (1, 1)), labelled_by("fast", "fast", (-1, 0), (2, 9, 4))],
            ["labels are simulated by the fast engine.", "agrees on 2 of 3 audited grasps (67%)"],
            ["predicted", "in PyBullet"],
        ),
        (
            [labelled_by("pybullet", "predictor"), labelled_by("fast", "fast", cells=(2, 9, 4))],
            ["in PyBullet (2 grasps) and by the fast", "For 2 grasps a network predicted it"],
            ["Every chance", "audited"],
        ),
    ],
)
def test_it_says_which_engine_gave_the_labels(objects, said, unsaid):
    card = card_of(stored("set", objects))
    assert [words for words in (*said, *unsaid) if words in card] == said


def test_a_card_of_ones_own_is_kept_and_handed_on():
    (stored("set", [block()]) / "README.md").write_text("Mine.")
    assert card_of("set") == "Mine."
    assert main(shlex.split("export set --format hardgrasp --out copy")) == 0
    assert Path("copy/README.md").read_text() == "Mine."


def test_its_commands_remake_a_labelled_set_and_its_export_exactly():
    odd = "it's $(touch oops) <b>.stl"
    trimesh.creation.box((30, 40, 50)).export(odd, "stl")
    trimesh.creation.box((0.02, 0.04, 0.05)).export("b.stl")
    Path("parts.csv").write_text(f"file,density,licence\n{odd},2700,MIT\n")
    shutil.copy(Path(__file__).parents[3] / "data/hands/small.toml", "small.toml")
    flags = shlex.split("--grasps 8 --grid 6 --hand small.toml --licence CC0-1.0 --out set")
    assert main(["label", odd, "--units", "mm", "--parts-table", "parts.csv", *flags]) == 0
    assert main(["label", "b.stl", "--scale", "0.9", "--align", *flags]) == 0
    assert main(shlex.split("export set --format graspgen --confident-only --out export")) == 0
    card = Path("export/README.md").read_text()
    assert f"    {odd}: 162 g" in card
    assert yaml.safe_load(card.split("---\n")[1])["license"] == ["cc0-1.0", "mit"]
    Path("parts.csv").unlink()
    Path("small.toml").unlink()
    remake(card)
    assert data_of("remade") == data_of("set")
    assert open_build("exported").manifest == open_build("export").manifest
    assert not Path("oops").exists()


def test_its_commands_remake_a_build_exactly():
    flags = tiny_flags("set", generations=1, population=2, grasps=8, method="ga", seed=3)
    assert main(["build", "--no-prefect", *flags]) == 0
    remake(Path("set/README.md").read_text())
    assert data_of("remade") == data_of("set")


def test_its_commands_remake_a_set_of_scenes_exactly():
    stored("blocks", [block()])
    flags = "--scene packed --scenes 1 --per-scene 2 --grasps 8 --physics vgn --out set"
    assert main(["scenes", "blocks", *flags.split()]) == 0
    remake(Path("set/README.md").read_text())
    assert open_build("remade").manifest.hashes() == open_build("set").manifest.hashes()
