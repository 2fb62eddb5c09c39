"""The commands, the flows, the deployments and prefect.yaml agree with each other."""

import importlib
import pkgutil
from dataclasses import fields
from pathlib import Path

import pytest
import yaml
from prefect import Flow

import hardgrasp.flows
from hardgrasp.flows.cli import main
from hardgrasp.flows.deployments import deployments
from hardgrasp.flows.passwords import PASSWORD_VARIABLE, with_password, with_password_set_aside
from hardgrasp.flows.studies import OWN_OPTIONS, STUDIES
from hardgrasp.pipeline.config.effect import without_effect
from hardgrasp.pipeline.errors import BuildError
from tests.shell import ROOT
from tests.support import run


@pytest.fixture
def served(monkeypatch):
    """The deployments of a `hardgrasp serve` with no flags."""
    found = []
    monkeypatch.setattr(
        "hardgrasp.flows.serving.serve_deployments", lambda _, own: found.extend(deployments(own))
    )
    assert main(["serve"]) == 0
    return found


def test_prefect_yaml_has_the_served_deployments_and_schedules(served):
    listed = yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]
    for theirs, ours in zip(listed, served, strict=True):
        assert (theirs["name"], theirs["entrypoint"]) == (ours.name, ours.entrypoint)
        schedules = [one.schedule for one in ours.schedules or ()]
        assert theirs.get("schedules", []) == [
            {"cron": one.cron, "timezone": one.timezone} for one in schedules
        ]
        parameters = theirs.get("parameters", {})
        if "out" in parameters:
            parameters["out"] = str(Path.cwd() / parameters["out"])
        assert parameters == ours.parameters


def test_every_flow_is_deployed_under_a_name_that_finds_it(served):
    names = {module.name for module in pkgutil.iter_modules(hardgrasp.flows.__path__)}
    modules = [importlib.import_module(f"hardgrasp.flows.{n}") for n in names - {"__main__"}]
    flows = {one for module in modules for one in vars(module).values() if isinstance(one, Flow)}
    assert {pkgutil.resolve_name(deployment.entrypoint) for deployment in served} == flows


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_is_offered_with_its_own_sizes_and_options(name):
    module = importlib.import_module(f"hardgrasp.pipeline.studies.{name.replace('-', '_')}")
    own = set(STUDIES[name].own_options)
    assert set(STUDIES[name].sizes) == set(module.SIZES)
    assert own <= {field.name for field in fields(module.Size)}
    assert set(without_effect("validate", {"name": name})) == OWN_OPTIONS.keys() - own


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("functions --size long", "--size long: it should be 'quick' or 'full'"),
        ("finding --cpu-minutes 0", "--cpu-minutes 0: it should be greater than 0"),
        ("finding --cpu-minutes nan", "--cpu-minutes nan"),
        ("teaching --seeds 101", "less than or equal to 100"),
        ("teaching --seeds many", "--seeds many: it should be a valid integer"),
        ("functions --workers 0", "--workers 0"),
    ],
)
def test_a_study_refuses_a_value_past_its_limits(flags, cause, capsys, monkeypatch):
    monkeypatch.setattr("hardgrasp.flows.refusal.run_flow", None)  # It must not get there.
    assert main(["validate", *flags.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("password", ["hunter", "a/b@c:d", r"\1"])
def test_a_password_that_was_set_aside_comes_back(password, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "")  # So that it is put back.
    address = f"ftp://me:{password}@host/sets"
    hidden = with_password_set_aside(address)
    assert hidden == "ftp://me:***@host/sets"
    assert with_password(with_password_set_aside(hidden)) == address
    monkeypatch.delenv(PASSWORD_VARIABLE)
    with pytest.raises(BuildError, match=PASSWORD_VARIABLE):
        with_password(hidden)


def test_the_help_imports_no_large_library():
    done = run("python", "-X", "importtime", "-m", "hardgrasp.flows", "--help")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "validate" in done.stdout
    assert "argparse" in imported
    assert not imported & {"prefect", "torch", "numba", "scipy", "trimesh", "matplotlib"}
