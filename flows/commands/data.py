"""The commands `merge`, `export` and `verify`."""

import argparse
from pathlib import Path

from grasp_data import open_build, verify
from grasp_data.errors import without_passwords
from grasp_data.exports import FORMATS
from grasp_data.remote import is_address
from hardgrasp.pipeline.config.effect import refuse_without_effect
from hardgrasp.pipeline.config.run import RunSettings
from hardgrasp.pipeline.config.sources import generations_of, validated_group
from hardgrasp.pipeline.wording import count

from ..options import AddCommand


def add_commands(command: AddCommand) -> None:
    sub = command("merge", _merge, "Join builds into one set, with no near-duplicates.")
    sub.add_argument("folders", nargs="+", metavar="DIR", help="a build, or a generation's file")
    sub.add_argument("--out", required=True, metavar="DIR2", help="a new or empty folder")
    sub.add_argument(
        "--max-overlap", type=float, default=0.75, metavar="X", help="default: %(default)s"
    )

    sub = command("export", _export, "Write a set in another dataset's layout, or copy it.")
    sub.add_argument("folders", nargs="+", metavar="DIR")
    text = "numbers, or all (default: the last; for print, all)"
    sub.add_argument("--generations", nargs="+", metavar="N", help=text)
    sub.add_argument("--confident-only", action="store_true", help="leave out marginal labels")
    sub.add_argument("--format", choices=[*FORMATS, "print", "hardgrasp"], required=True)
    sub.add_argument("--out", required=True, metavar="DIR2", help="a new folder, or s3://... etc.")
    sub.add_argument("--workers", type=int, help="to simulate what a format needs (default: all)")

    sub = command("verify", _verify, "Name each missing or changed file; exit 1 if there is one.")
    sub.add_argument("folder", metavar="DIR")


def _merge(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.search.islands.merging import merge

    done = merge(args.folders, args.out, args.max_overlap)
    print(
        f"{count(done.objects, 'object')}; {count(len(done.left_out), 'near-duplicate')} left out"
    )
    print(f"Dataset: {done.report.parent}\nReport: {done.report}")


def _export(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.pages.exporting import export_sets

    refuse_without_effect("export", vars(args))
    run = validated_group(RunSettings, {"workers": args.workers})
    generations = generations_of(args.generations) if args.generations else None
    what = export_sets(args.folders, args.format, args.out, generations, args.confident_only, run)
    place = (
        without_passwords(args.out)
        if is_address(args.out)
        else Path(args.out).expanduser().resolve()
    )
    print(f"{what}: {place}/sheet.html" if args.format == "print" else f"{what}: {place}")


def _verify(args: argparse.Namespace) -> int:
    """Prints each missing or changed file of a set. The exit code is 1 if there is one."""
    problems = verify(args.folder)
    if problems:
        print("\n".join(problems))
        return 1
    manifest = open_build(args.folder).manifest
    kind = "exported file" if manifest.exported else "part" if manifest.parts else "generation"
    print(f"whole: {count(len(manifest.exported or manifest.entries), kind)}")
    return 0
