"""The manual's Python and shell commands run, and its links lead somewhere."""

import argparse
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from hardgrasp.flows.deployments import deployments
from hardgrasp.pipeline.config.sources import PRESETS
from hardgrasp.pipeline.viewer.catalogue import open_catalogue
from tests.shell import ROOT, SMALL, commands_of, run_command, run_module, shrunk
from tests.support import TINY, needs_open3d

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}
EXAMPLES = [
    pytest.param(code, id=page, marks=[needs_open3d] * ("view=" in code or "plan_depth" in code))
    for page, text in PAGES.items()
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)
]
SESSIONS = {page: found for page, text in PAGES.items() if (found := commands_of(text))}
BENCHMARKS = sorted(
    {
        line.strip()
        for text in PAGES.values()
        for line in re.findall(r"python -m (benchmarks\.[^`#\n]+)", text.replace("\\\n", " "))
    }
)
"""Each command of a benchmark, wherever a page has it. Most take too long to be run here."""


@pytest.fixture
def desk(built, tmp_path, monkeypatch, no_workers):
    """A working folder with what the pages take for granted: the demo, and a user's own files."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(
        ROOT / "data", "data", ignore=shutil.ignore_patterns("builds", "validation", "improve*")
    )
    shutil.copytree(built, "data/builds/demo")
    Path("tiny.toml").write_text(f"mass = {TINY['mass']}")  # So that the demo's preset resumes it.
    monkeypatch.setitem(PRESETS, "demo", tmp_path / "tiny.toml")
    example = Path("data/heavy-and-slippery.toml")  # Its density cannot go with that mass.
    example.write_text(example.read_text().replace('preset = "demo"', ""))
    Path("mine.toml").write_text("seed = 1")
    Path("improve.toml").write_text('planner = "vgn"')
    Path("parts").mkdir()
    trimesh.creation.box((60, 30, 20)).export("parts/block.stl")
    np.save("grasps.npy", [trimesh.transformations.translation_matrix((0, 0, -103))])
    trimesh.creation.annulus(15, 30, 20).export("my mug.STL", "stl")


@pytest.fixture
def no_services(monkeypatch):
    """`serve`, `validate` and `view` go as far as their servers, which other tests run."""

    def run_flow(flow, **parameters):
        flow.validate_parameters(parameters)
        return ROOT / "docs/results/validation.md"

    monkeypatch.setattr("hardgrasp.flows.refusal.run_flow", run_flow)
    monkeypatch.setattr(
        "hardgrasp.flows.serving.serve_deployments", lambda _, schedules: deployments(schedules)
    )
    monkeypatch.setattr("hardgrasp.pipeline.viewer.app.view", lambda path, *_: open_catalogue(path))
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # To be put back.


def test_the_pages_are_found():
    assert "README.md" in SESSIONS
    assert "README.md" in {example.id for example in EXAMPLES}


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs_and_prints(code, desk, monkeypatch, capsys):
    def shrink(function, small):
        return lambda *a, **own: shrunk(lambda **values: function(*a, **own | values), small)

    for name in ("build", "label", "bench", "improve"):
        small = SMALL[name]
        if name == "build" and 'split="test"' in code:  # Fewer founders need not fill each split.
            small = small | {"population": 6}
        monkeypatch.setattr(hardgrasp, name, shrink(getattr(hardgrasp, name), small))
    if "demo-mjcf" in code:  # The command above it on its page makes this folder.
        run_command(["hardgrasp", "export", "data/builds/demo", "--format=mjcf", "--out=demo-mjcf"])
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", SESSIONS)
def test_a_pages_commands_succeed_in_their_order(page, desk, no_services):
    for words in SESSIONS[page]:
        run_command(words)


@pytest.mark.parametrize(
    "line",
    [
        "hardgrasp label absent/",
        "hardgrasp serve --cron never",
        "hardgrasp build --elites 2",
        "python -m benchmarks.camera --fast",
        "make tea",
        "frobnicate",
    ],
)
def test_a_wrong_command_would_be_noticed(line, no_services):
    (words,) = commands_of(f"```sh\n{line}  # A remark.\n```")
    with pytest.raises(AssertionError, match=line):
        run_command(words)


@pytest.mark.parametrize("line", BENCHMARKS)
def test_a_benchmark_loads_and_takes_the_flags_that_a_page_gives_it(line, monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser)
        raise SystemExit("parsed")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    module, *arguments = shlex.split(line)
    assert "parse_args()" in (ROOT / f"{module.replace('.', '/')}.py").read_text()  # Or it runs.
    assert run_module(module, ["1" if word == "N" else word for word in arguments]) == "parsed"


def test_every_benchmark_is_named_beside_its_figure():
    scripts = [path for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text()]
    named = set(re.findall(r"benchmarks\.(\w+)", "".join(PAGES.values())))
    assert named == {path.stem for path in scripts}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
