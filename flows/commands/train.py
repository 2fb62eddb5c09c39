"""`train` and `improve`."""

import argparse
from pathlib import Path

from hardgrasp.pipeline.config.improve import FOR_TRAINING, ImproveSettings
from hardgrasp.pipeline.wording import count, percent

from ..options import AddCommand, add_setting_flags, given_settings
from .common import add_selection, generations_of


def add_commands(command: AddCommand) -> None:
    sub = command("train", _train, "Train a planner on stored sets, and try it on unseen objects.")
    add_selection(sub, "all")
    sub.add_argument("--out", type=Path, default="weights.npz", help="default: %(default)s")
    sub.add_argument("--planner", default="scorer", help="or vgn (default: %(default)s)")
    sub.add_argument("--planner-weights", type=Path, metavar="FILE", help="start from these")
    sub.add_argument("--fine-tune", action="store_true", help="start from the shipped weights")
    sub.add_argument("--test", nargs="+", default=[], metavar="DIR", help="also try it on these")
    sub.add_argument("--steps", type=int, default=2000, metavar="N", help="default: %(default)s")
    sub.add_argument("--seed", type=int, default=0, metavar="N")

    sub = command("improve", _improve, "Evolve objects against a planner, train it, and again.")
    add_setting_flags(sub, "improve", ImproveSettings, **FOR_TRAINING)


def _train(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.training.stored import request

    training = request(
        args.folders,
        args.out.expanduser(),
        planner=args.planner,
        weights=args.planner_weights and args.planner_weights.expanduser(),
        fine_tune=args.fine_tune,
        generations=generations_of(args.generations, "all"),
        tests=args.test,
        confident_only=args.confident_only,
        steps=args.steps,
        seed=args.seed,
    )
    scenes, objects = len(training.data.lessons), len(training.data.signatures)
    print(f"Training on {count(scenes, 'scene')} of {count(objects, 'object')}.", flush=True)
    for test in training.run():
        said = f"{test.name}, {count(test.objects, 'object')}"
        if test.before and test.after:
            before, after = ((picks.outcome == "kept").sum() for picks in (test.before, test.after))
            said += f": lifts {after} of {len(test.after.outcome)}, and {before} before training"
        print(said + f". Left out as trained on: {test.left_out}" * bool(test.left_out))
    print(f"Weights: {args.out}")


def _improve(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.training.improve import improve, request

    done = improve(request(**given_settings(args, ImproveSettings)))
    for number, row in enumerate(done.ledger.rounds):
        print(
            f"Round {number}: lifts {percent(row.success)}"
            + ", the best" * (number == done.ledger.best)
        )
    print(f"Weights: {done.weights or 'none, since no round did better'}\nReport: {done.report}")
