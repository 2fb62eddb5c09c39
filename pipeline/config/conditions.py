"""The table of the settings that a command never reads, or reads only under some condition.

Commands share groups of settings, so each has some that it ignores. `effect.py` refuses those, and
the help, the deployments and the manual's page of settings are written from this same table.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Values = Mapping[str, Any]
"""A command's settings by their flat names, with any facts about its inputs that rules need."""


@dataclass(frozen=True)
class Never:
    """Settings that the command does not offer, since it has no use for them."""

    names: str
    """The settings' names, separated by spaces."""
    reason: str
    """The words that end the sentence "X has no effect in this command, ..."."""


@dataclass(frozen=True)
class Only:
    """Settings that have an effect only if a condition holds."""

    names: str
    """The settings' names, separated by spaces."""
    condition: str
    """The words that end the sentence "X has no effect in this command unless ..."."""
    holds: Callable[[Values], object]
    """Tests the condition on a command's settings, which the rules below call `s`."""


Rule = Never | Only

_MESH_READING = "units scale align tolerance parts_table"
"""The settings that say how a mesh file is read."""
_STEADINESS = "criterion max_shift max_turn_degrees"
"""The settings that say how far an object may move in a stable grasp."""
_LEARNING = (
    "learning_rate loss cut_losses reward_improvement reward_rank reward_diversity reward_fitness"
)
"""The settings that say how the policy learns."""
_POLICY = f"policy policy_layers dropout learn {_LEARNING}"
"""All the settings of the policy."""
_OPERATORS = "crossover_rate mutation_strength mutation_control"
"""The settings of crossover and mutation."""
_SCREENING = "screen_proposals screen_rounds"
"""The settings of the screen."""


def _is_screened(s: Values) -> bool:
    return s["method"] == "earl" if s["screen"] is None else bool(s["screen"])


def _has_voxels(s: Values) -> bool:
    return s["genome"] in ("voxels", "mixed")


_ROUGH = Only("rough_share", "protocol is table", lambda s: s["protocol"] == "table")
_LOCAL_WORKERS = Only("workers", "there is no scheduler", lambda s: not s["scheduler"])
_LIFTING = (
    Never(_STEADINESS, "where a grasp succeeds if the object stays in the gripper"),
    Never("protocol", "which always lifts from a table"),
    Never("engine", "where each trial's simulator is fixed"),
    Never("rough_share", "which stores no sweep of a lone object"),
)
"""The rules of every command that lifts objects from a table, and sweeps none."""
_SHAPES = (
    Only(
        "extent min_fill max_fill families facets min_resemblance size_range",
        "genome is voxels or mixed",
        _has_voxels,
    ),
    Only(
        "evolve_mass",
        "there are no meshes, and neither mass nor density is given",
        lambda s: s["genome"] != "variants" and not (s["mass"] or s["density"]),
    ),
    Only("max_deformation", "there are meshes", lambda s: s["meshes"]),
)
"""The rules for the settings that belong to one kind of genome."""
_SEARCH = (
    Only(_OPERATORS, "method is earl or ga", lambda s: s["method"] != "random"),
    Only(f"policy_share {_POLICY}", "method is earl", lambda s: s["method"] == "earl"),
    Only(_POLICY, "policy_share is over 0", lambda s: s["policy_share"]),
    Only(_LEARNING, "learn is on", lambda s: s["learn"]),
    Only(_SCREENING, "screen is on, as it is for earl", _is_screened),
    Only("immigrants", "method is earl or ga", lambda s: s["method"] != "random"),
)
"""The rules for the settings that belong to one method of search."""
_SCENES_OF_SETS = (
    Only(f"{_MESH_READING} grid", "mesh files are among the sets", lambda s: s["reads_meshes"]),
    Only("workspace", "scene is packed or pile", lambda s: s["scene"] in ("packed", "pile")),
    Only("bin_size", "scene is bin", lambda s: s["scene"] == "bin"),
)
"""The rules of the commands that put the objects of given sets into scenes."""

RULES: dict[str, tuple[Rule, ...]] = {
    "build": (
        _LOCAL_WORKERS,
        *_SHAPES,
        Only(_MESH_READING, "there are meshes", lambda s: s["meshes"]),
        Only(
            "placements planner_timeout planner_hash planner_rounds immigrants refusal_weight",
            "there is a planner",
            lambda s: s["planner"],
        ),
        *_SEARCH,
        Only("survival elites early_stop", "there is no planner", lambda s: not s["planner"]),
        Only("elites", "survival is elitist", lambda s: s["survival"] == "elitist"),
        Only(
            "max_overlap",
            "survival is crowding, or objects is given",
            lambda s: s["survival"] == "crowding" or s["objects"],
        ),
        Only("objective min_stable", "the fitness is the built-in one", lambda s: not s["fitness"]),
        Only("min_stable", "objective is reachable", lambda s: s["objective"] == "reachable"),
        _ROUGH,
        Only(
            "islands_at_once random_share search_grasps size_spread mass_spread",
            "objects is given",
            lambda s: s["objects"],
        ),
        Only("size_spread mass_spread", "genome is voxels or mixed", _has_voxels),
        Only("mass_spread", "density is unset", lambda s: not s["density"]),
    ),
    "label": (_ROUGH,),
    "judge": (
        Never("out", "which returns its verdicts"),
        Never("seed grasps rough_share", "which tries the given grasps, under fixed errors"),
        Never("criterion", "which gives both kept and steady"),
        Never("grid licence", "which stores no object"),
        Never("body_friction", "which has one object"),
        Only("table_friction", "protocol is table", lambda s: s["protocol"] == "table"),
    ),
    "bench": (
        *_LIFTING,
        Never("grasps", "where the planner chooses the grasps"),
        Never("licence", "which writes no data card"),
        *_SCENES_OF_SETS,
        Only("placements chance_trials", "scene is single", lambda s: s["scene"] == "single"),
        Only(
            "scenes per_scene failures body_friction",
            "scene is packed, pile or bin",
            lambda s: s["scene"] != "single",
        ),
    ),
    "scenes": (_LOCAL_WORKERS, *_LIFTING, *_SCENES_OF_SETS),
    "improve": (
        _LOCAL_WORKERS,
        *_LIFTING,
        Never("generations planner_rounds", "whose search runs for cpu_minutes in each round"),
        Never("start_from", "whose search starts from random shapes or from meshes"),
        Never("grasps chance_trials objective min_stable early_stop", "which sweeps no object"),
        Never("survival elites", "whose search has its own rule of survival"),
        *_SHAPES,
        Only(
            _MESH_READING,
            "there are meshes, or mesh files to validate on",
            lambda s: s["meshes"] or s["reads_meshes"],
        ),
        Only(
            "population method max_overlap screen policy_share immigrants refusal_weight "
            f"easy_share {_OPERATORS} {_SCREENING} {_POLICY}",
            "train_on is evolved",
            lambda s: s["train_on"] == "evolved",
        ),
        *_SEARCH,
        Only(
            "body_friction",
            "scene_kinds has packed, pile or bin",
            lambda s: set(s["scene_kinds"]) != {"single"},
        ),
        Only("validation_objects", "validation is unset", lambda s: not s["validation"]),
        Only("from_scratch", "the planner is scorer or vgn", lambda s: s["has_own_trainer"]),
        Only("planner_train", "no train function is given", lambda s: not s["train"]),
    ),
    "train": (
        Only(
            "confident_only own_share", "the planner is scorer", lambda s: s["planner"] == "scorer"
        ),
    ),
    "export": (
        Only(
            "workers confident_only",
            "the format is another dataset's",
            lambda s: s["format"] not in ("hardgrasp", "print"),
        ),
    ),
    "serve": (
        Only("improve_cron", "there are improve_settings", lambda s: s["improve_settings"]),
        Only("port", "PREFECT_API_URL is unset", lambda s: not s["api_url"]),
    ),
    "validate": (
        Only("rollouts", "the study is neuroevolution", lambda s: s["name"] == "neuroevolution"),
        Only("cpu_minutes", "the study is finding", lambda s: s["name"] == "finding"),
        Only(
            "seeds",
            "the study is finding or teaching",
            lambda s: s["name"] in ("finding", "teaching"),
        ),
        Only("set outside control", "the study is teaching", lambda s: s["name"] == "teaching"),
    ),
}
"""Each command's rules. A setting that no rule names always has an effect."""
