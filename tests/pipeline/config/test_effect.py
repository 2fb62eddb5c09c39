"""A setting that has no effect is refused, by every command and by every way of giving it."""

import argparse
import inspect
from pathlib import Path

import numpy as np
import pytest
import trimesh

import hardgrasp
from hardgrasp.flows import cli
from hardgrasp.pipeline.config.conditions import RULES
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.config.sources import build_in_effect
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.search.preflight import load_settings
from scripts.settings_page import COMMANDS

STORED = Path(__file__).parents[2] / "format_2/build"
WORK = (
    "flows.commands.build.check_free",
    "pipeline.meshes.labelling.label_meshes",
    "pipeline.meshes.judging.local_workers",
    "pipeline.bench.running.run_bench",
    "pipeline.scenes.running.make_scenes",
    "pipeline.training.improve.improve",
)
"""What each command calls once it has accepted its settings."""

GRIP = "hand force friction torsion acceleration mass density sweep_timeout"
READING = "units scale align tolerance parts_table"
SWEEP = "engine seed protocol grasps chance_trials criterion max_shift max_turn_degrees"
STORING = "out grid licence table_friction body_friction"
VOXELS = "extent min_fill max_fill families facets min_resemblance size_range evolve_mass"
OPERATORS = "crossover_rate mutation_strength mutation_control"
REWARDS = "reward_improvement reward_rank reward_diversity reward_fitness"
EARL = f"policy policy_share policy_layers dropout learn learning_rate loss cut_losses {REWARDS}"
SEARCH = f"population method screen screen_proposals screen_rounds max_overlap {OPERATORS} {EARL}"
PLANNER = "placements planner_timeout planner_hash immigrants refusal_weight"
ALWAYS = {
    "build": f"{GRIP} {SWEEP} {STORING} workers scheduler generations genome start_from meshes "
    "population method screen cpu_minutes objective planner planner_weights objects",
    "label": f"{GRIP} {SWEEP} {STORING} {READING} workers replace",
    "judge": f"{GRIP} {READING} workers engine protocol chance_trials max_shift max_turn_degrees",
    "bench": f"{GRIP} out workers seed table_friction scene physics split planner_timeout views "
    "noise choice",
    "scenes": f"{GRIP} out licence table_friction body_friction workers scheduler seed grasps "
    "chance_trials scene scenes per_scene physics split",
    "improve": f"{GRIP} out grid licence table_friction workers scheduler seed genome meshes "
    "cpu_minutes planner planner_weights planner_hash planner_timeout placements rounds add "
    "train_on scenes scene_kinds easy_rounds labels trials steps validation planner_train "
    "from_scratch",
}
"""The settings that a command's code reads, whatever the others are."""
CROWDING = "survival max_overlap early_stop min_stable"
CASES = {
    "build": f"{VOXELS} {SEARCH} {CROWDING}",
    "build --genome parts --method ga": f"{OPERATORS} {CROWDING} evolve_mass",
    "build --meshes parts --method random": f"{READING} max_deformation {CROWDING}",
    "build --method random --survival elitist": f"{VOXELS} survival elites early_stop min_stable",
    "build --genome parts --planner scorer": f"{SEARCH} {PLANNER} planner_rounds min_stable "
    "evolve_mass",
    "build --objects 9 --method random": f"{VOXELS} {CROWDING} islands_at_once size_spread "
    "mass_spread random_share search_grasps",
    "label parts --protocol table": "rough_share",
    "label parts": "",
    "judge parts/a.stl poses.npy": "",
    "judge parts/a.stl poses.npy --protocol table": "table_friction",
    "bench SET --planner scorer": "placements chance_trials",
    "bench parts --planner scorer --scene pile": f"{READING} grid scenes per_scene workspace "
    "failures body_friction",
    "scenes SET": "workspace",
    "scenes parts --scene bin": f"{READING} grid bin_size",
    "improve --planner vgn": f"{VOXELS} {SEARCH} {PLANNER} easy_share validation_objects",
    "improve --planner scorer --train-on random --validation parts": f"{READING} evolve_mass",
}
"""Command lines, each with the further settings that its run reads."""
OTHER_VALUES = {
    **{"hand": "robotiq_2f85", "mass": "0.25", "density": "900", "force": "30", "torsion": "0.001"},
    **{"parts_table": "parts.csv", "start_from": str(STORED), "scheduler": "127.0.0.1:1"},
    **{"meshes": "parts", "validation": "parts", "planner": "vgn", "planner_hash": "0" * 64},
    **{"families": "ring", "scene_kinds": "pile", "bin_size": "0.2 0.2 0.1", "facets": "2"},
    **{"policy": "untrained", "policy_layers": "4 --policy untrained", "reward_rank": "1"},
    **{"reward_diversity": "1", "reward_fitness": "2", "noise": "0.001", "split": "test"},
    **{"protocol": "shake", "genome": "voxels", "licence": "MIT", "out": "elsewhere"},
    "rough_share": "0.5",
}
"""A value that is not the default, where none follows from the setting's type."""


class Accepted(Exception):
    pass


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """A folder with the commands' inputs, in which a command stops as its work would start."""

    def stop(*_, **__):
        raise Accepted

    for name in WORK:
        monkeypatch.setattr(f"hardgrasp.{name}", stop)
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    trimesh.creation.box((0.03, 0.04, 0.05)).export("parts/a.stl")
    Path("parts.csv").write_text("file,split\na.stl,train\n")
    np.save("poses.npy", [np.eye(4)])


def other_value(command, name, field):
    """The flag, with a value that the command would not have by default."""
    flag, default = f"--{name.replace('_', '-')}", field.default
    if name == "protocol" and command not in ("bench", "scenes"):
        return [flag, "table"]
    if name in OTHER_VALUES:
        return [flag, *OTHER_VALUES[name].split()]
    if isinstance(default, bool) or name == "screen":
        return [flag.replace("--", "--no-") if default else flag]
    if isinstance(default, str):
        return [flag, field.annotation.__args__[-1]]
    if isinstance(default, float):
        return [flag, str(default * 1.1)]
    return [flag, str((default or 2) + 1)]


def refused_for_no_effect(words, name):
    """A flag may clash with another, as mass does with density. That is an effect."""
    try:
        cli.run(words)
    except Accepted:
        return False
    except BuildError as error:
        return f"{name} has no effect in {words[0]}" in str(error)
    raise AssertionError(f"{words} has run")


@pytest.mark.parametrize("line", CASES)
def test_each_flag_is_either_read_or_refused(line):
    command, *rest = words = line.replace("SET", str(STORED)).split()
    with pytest.raises(Accepted):
        cli.run(words)
    fields = COMMANDS[command].flat_fields()
    given = {word[2:].replace("-", "_") for word in rest if word.startswith("--")}
    given |= {"out"} if command == "judge" else set()  # There it is the command's own flag.
    refused = {
        name
        for name in fields.keys() - given
        if refused_for_no_effect([*words, *other_value(command, name, fields[name])], name)
    }
    assert refused == fields.keys() - given - {*ALWAYS[command].split(), *CASES[line].split()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("build --scheduler 127.0.0.1:1 --workers 2", "workers"),
        ("build --no-learn --loss equation1", "loss"),
        ("build --policy-share 0 --dropout 0.5", "dropout"),
        ("build --objective paper --min-stable 2", "min_stable"),
        ("build --objects 9 --density 900 --mass-spread 3", "mass_spread"),
        ("improve --planner scorer --generations 6", "generations"),
        ("improve --planner json:dumps --from-scratch", "from_scratch"),
        ("train SET --planner vgn --confident-only", "confident_only"),
        ("export SET --format print --out kit --confident-only", "confident_only"),
        ("export SET --format hardgrasp --out copy --workers 2", "workers"),
        ("serve --improve-cron @daily", "improve_cron"),
        ("validate functions --seeds 2", "seeds"),
    ],
)
def test_a_flag_that_another_makes_pointless_is_refused(line, name):
    assert refused_for_no_effect(line.replace("SET", str(STORED)).split(), name)


def test_every_rule_names_flags_that_its_command_has():
    (commands,) = (a for a in cli.parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, rules in RULES.items():
        flags = {flag for a in commands.choices[command]._actions for flag in a.option_strings}
        names = {name for rule in rules for name in rule.names.split()}
        assert {f"--{name.replace('_', '-')}" for name in names} <= flags
    assert "--criterion" not in commands.choices["bench"].format_help()


def test_a_file_python_and_a_deployment_are_refused_alike(monkeypatch):
    from hardgrasp.flows import bench, build

    cause = "extent has no effect in build unless genome is voxels or mixed: leave it out"
    Path("mine.toml").write_text("genome = 'parts'\nextent = 0.1")
    with pytest.raises(BuildError, match=cause):
        cli.run(["build", "mine.toml"])
    with pytest.raises(BuildError, match=cause):
        hardgrasp.build(genome="parts", extent=0.1)
    with pytest.raises(BuildError, match="unless the fitness is the built-in one"):
        hardgrasp.build(fitness=object(), min_stable=2)
    monkeypatch.setattr(build, "watch_this_run", lambda: None)
    assert build.build_dataset.fn(genome="parts", extent=0.1).message == cause
    assert "criterion" not in inspect.signature(bench.bench_planner.fn).parameters


def test_a_presets_unused_values_are_dropped_and_the_record_can_be_given_again():
    asked = {"genome": "parts"}
    settings = build_in_effect(load_settings(None, "large", **asked), None, asked)
    assert (settings.islands.objects, settings.search.screen_rounds) == (10_000, 9)
    assert settings.shapes.min_fill == Settings.of().shapes.min_fill
    recipe = settings.recorded()
    assert build_in_effect(load_settings(**recipe), None, recipe).recorded() == recipe
