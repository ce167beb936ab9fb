"""The command line of bench/run."""

import argparse
from pathlib import Path

from . import prepare, programs
from .layout import REPO, Layout
from .system import BenchError, note


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run")
    command = parser.add_subparsers(required=True).add_parser("prepare", help="set the programs up for use by hand")
    command.add_argument("--into", type=Path, default=REPO / "build/bench", metavar="DIR")
    command.add_argument("--programs", type=lambda text: text.split(","), default=programs.names())
    command.add_argument("--long", action="store_true", help="also generate the long workloads")
    args = parser.parse_args()
    try:
        for name in args.programs:
            print(prepare.prepare(programs.find(name), Layout(args.into.resolve()), args.long))
    except BenchError as error:
        note(str(error))
        return 1
    return 0
