"""The commands `train` and `improve`."""

import argparse
from functools import partial

from hardgrasp.pipeline.config.improve import FOR_TRAINING, ImproveSettings
from hardgrasp.pipeline.config.train import TrainSettings
from hardgrasp.pipeline.wording import percent

from ..options import AddCommand, add_setting_flags, given_settings


def add_commands(command: AddCommand) -> None:
    sub = command("train", _train, "Train a planner on stored sets, and try it on unseen objects.")
    sub.add_argument("sets", nargs="+", metavar="SET", help="a build, labelled parts or scenes")
    add_setting_flags(sub, "train", TrainSettings)

    sub = command("improve", _improve, "Evolve objects against a planner, train it, and again.")
    add_setting_flags(sub, "improve", ImproveSettings, **FOR_TRAINING)


def _train(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.training.stored import request

    request(args.sets, **given_settings(args, TrainSettings)).run(partial(print, flush=True))


def _improve(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.training.improve import improve, request

    done = improve(request(**given_settings(args, ImproveSettings)))
    for number, row in enumerate(done.ledger.rounds):
        best = ", the best" if number == done.ledger.best else ""
        print(f"Round {number}: lifts {percent(row.success)}{best}")
    print(f"Weights: {done.weights or 'none, since no round did better'}\nReport: {done.report}")
