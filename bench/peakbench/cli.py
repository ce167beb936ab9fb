"""The command line of bench/run. Results go to stdout and progress to stderr."""

import argparse
import itertools
import os
import re
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection
from pathlib import Path

from . import cell, false_gains, noise, overhead, overlap, plot, prepare, programs, record, report
from .layout import REPO, Layout
from .results import Results
from .system import BenchError, note, run, write_file
from .tuners import FIXED, RELEASED, TUNERS

UNIT_S = {"s": 1, "m": 60, "h": 3600}


def _duration(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d*[smh]", text):
        raise ArgumentTypeError(f"{text!r} is not a duration such as 90s, 5m or 1h")
    return int(text[:-1]) * UNIT_S[text[-1]]


def _durations(text: str) -> list[int]:
    return [_duration(word) for word in text.split(",")]


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return parse


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return text.split(",")

    return parse


def _checkout(text: str) -> Path:
    if not (Path(text) / "peak.mk").is_file():
        raise ArgumentTypeError(f"{text!r} holds no peak.mk")
    return Path(text).resolve()


def _prepare(args: Namespace, layout: Layout) -> None:
    for name in args.programs:
        print(prepare.prepare(programs.find(name), layout, args.long))


def _start_timing(args: Namespace) -> None:
    # Built now, the tools cost no tuner any of its budget.
    run(["make", "tools"], cwd=REPO)
    if args.cores:
        os.sched_setaffinity(0, map(int, args.cores))


def _tune(args: Namespace, layout: Layout) -> None:
    tuners = args.tuners or [tuner for tuner in TUNERS if args.released or tuner not in RELEASED]
    if args.released:
        run(["make", "tools"], cwd=args.released)
    elif RELEASED.keys() & tuners:
        raise BenchError(f"{' and '.join(RELEASED)} need --released DIR, a checkout of that release")
    _start_timing(args)
    options = cell.Options(args.judge, args.checkpoints, args.redo, args.keep, args.released)
    keys = (
        cell.Key(program, tuner, 0 if tuner in FIXED else budget_s, args.seed)
        for program, budget_s, tuner in itertools.product(args.programs, args.budget, tuners)
    )
    failed = []
    for key in dict.fromkeys(keys):
        try:
            cell.complete(key, layout, options)
        except BenchError as error:
            note(f"{key}: {error}")
            failed.append(str(key))
    if failed:
        raise BenchError(f"unfinished, with their folders left in {layout.work}: {', '.join(failed)}")


def _report(args: Namespace, layout: Layout) -> None:
    results = Results(layout, args.core_count)
    print(report.render(results), end="")
    if svg := plot.render(results):
        path = args.plot or layout.root / "gain.svg"
        write_file(path, svg.encode())
        note(f"wrote {path}")
    else:
        note("no plot: no search has been judged on every program")


def _record(args: Namespace, layout: Layout) -> None:
    _start_timing(args)
    for name in args.programs:
        note(f"wrote {record.record(programs.find(name), layout, args.allowance)}")


def _noise(args: Namespace, layout: Layout) -> None:
    _start_timing(args)
    print(noise.measure(args.programs, layout, args.pairs))


def _overlap(args: Namespace, layout: Layout) -> None:
    _start_timing(args)
    print(overlap.measure(args.programs, layout, args.pairs))


def _false_gains(args: Namespace, layout: Layout) -> None:
    _start_timing(args)
    print(false_gains.measure(layout, args.runs, args.budget))


def _overhead(args: Namespace, layout: Layout) -> None:
    _start_timing(args)
    print(overhead.measure(layout, args.sources))


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="bench/run", description="peak's benchmarks; see bench/README.md.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    names = programs.names()
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]

    def command(
        name: str, action: Callable[[Namespace, Layout], None], summary: str, timed: bool = False
    ) -> Callable[..., argparse.Action]:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(action=action)
        sub.add_argument("--into", type=Path, default=REPO / "build/bench", metavar="DIR", help="(build/bench)")
        if timed:
            sub.add_argument("--cores", type=_some_of(cpus), metavar="LIST", help="run only on these CPUs, e.g. 0,1")
        return sub.add_argument

    option = command("prepare", _prepare, "set the programs up for use by hand")
    option("--programs", type=_some_of(names), default=names, help=f"some of {','.join(names)} (all)")
    option("--long", action="store_true", help=f"also generate the long workloads, and {prepare.LONG_SETTINGS}")

    option = command("tune", _tune, "run and judge each unfinished cell", timed=True)
    judged = [name for name in names if name not in programs.numerical_names()]
    option("--programs", type=_some_of(judged), default=judged, help=f"some of {','.join(judged)} (all)")
    option("--tuners", type=_some_of(TUNERS), help=f"some of {','.join(TUNERS)} (all)")
    option("--released", type=_checkout, metavar="DIR", help=f"the checkout of peak for {' and '.join(RELEASED)}")
    option("--budget", type=_durations, default="5m", help="wall time of a search, or several: 1m,5m (5m)")
    option("--seed", type=_at_least(1), default=1, help="(1)")
    option("--judge", type=_duration, default="15s", metavar="TIME", help="time spent timing each winner (15s)")
    option("--checkpoints", type=_durations, default=[], metavar="TIMES", help="also judge the best at e.g. 30s,2m")
    option("--redo", action="store_true", help="run finished cells again")
    option("--keep", action="store_true", help="keep each cell's builds and peak's work folder")

    option = command("report", _report, "print the tables and write the plot")
    option("--plot", type=Path, metavar="FILE", help="(DIR/gain.svg)")
    option("--core-count", type=_at_least(1), metavar="N", help="report the searches that had this many cores")

    option = command("record", _record, "record costs and speeds for bench/replay", timed=True)
    option("--programs", type=_some_of(names), default=programs.upstream_names(), help="(the upstream programs)")
    option("--allowance", type=_duration, default="2m", metavar="TIME", help="CPU time for each program (2m)")

    option = command("noise", _noise, "compare shared-core timing with back-to-back runs", timed=True)
    option("--programs", type=_some_of(names), default="bzip2", help="(bzip2)")
    option("--pairs", type=_at_least(2), default=40, help="(40)")

    option = command("overlap", _overlap, "measure how a build on one core biases a pair on another", timed=True)
    option("--programs", type=_some_of(names), default="bzip2", help="(bzip2)")
    option("--pairs", type=_at_least(4), default=40, help="(40)")

    option = command("false-gains", _false_gains, "count the gains reported where none can exist", timed=True)
    option("--runs", type=_at_least(1), default=20, help="(20)")
    option("--budget", type=_duration, default="10s", help="(10s)")

    option = command("overhead", _overhead, "measure peak's own cost on small and large trees", timed=True)
    option("--sources", type=_at_least(2), nargs="+", default=[200, 2000], metavar="N", help="(200 2000)")
    return parser


def main() -> int:
    args = _parser().parse_args()
    # Unwinding, unlike dying on the spot, ends the command in progress.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        args.action(args, Layout(args.into.resolve()))
    except BenchError as error:
        note(str(error))
        return 1
    return 0
