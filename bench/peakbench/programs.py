"""The programs under test and their workloads, as data."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from . import cnf, corpus
from .layout import REPO, WORKLOADS
from .system import run

KB = 1000
MB = 1000 * KB
EXAMPLES = REPO / "examples"
EXAMPLE_LONG_REPEATS = 40


@dataclass(frozen=True)
class Workload:
    """A shell command, run from the project's folder, and a maker for each file that it reads in ../data."""

    command: str
    inputs: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    name: str
    goal: str
    train: Workload
    ref: Workload
    long: Workload
    # A Debian source package of the same name; otherwise a folder in examples/.
    upstream: bool = True
    configure: tuple[str, ...] = ()


def _compress(command: str, size: int, seed: int) -> Workload:
    name = f"corpus-{seed}-{size}.bin"
    return Workload(f"{command} ../data/{name}", {name: partial(corpus.generate, size, seed)})


def _compressor(name: str, goal: str, options: str, sizes: tuple[int, int, int], *configure: str) -> Program:
    train, ref, long = (_compress(f"./{name} {options}", size, seed) for seed, size in enumerate(sizes, 1))
    return Program(name, goal, train, ref, long, configure=configure)


def _factorise(bits: int, seed: int) -> Workload:
    name = f"factor-{seed}-{bits}.cnf"
    return Workload(f"./picosat ../data/{name}", {name: partial(cnf.generate, bits, seed)})


def _script(seed: int, rounds: int, jobs: str) -> Workload:
    command = f"src/lua ../data/jobs.lua {seed} {rounds} {jobs}"
    return Workload(command, {"jobs.lua": (WORKLOADS / "jobs.lua").read_bytes})


# Sizes aim at 0.2 s for training, 0.4 s for reference and over 10 s for the long workload.
UPSTREAM = (
    _compressor("bzip2", "bzip2", "-9 -c", (2400 * KB, 4800 * KB, 120 * MB)),
    # Only `all` descends into lib/, which the program links.
    _compressor("gzip", "all", "-9 -n -c", (2000 * KB, 4000 * KB, 140 * MB), "./configure"),
    Program(
        "lua5.4",
        "linux",
        train=_script(1, 6, "words serialise routes particles pipeline"),
        # Two jobs are absent from training, as some of a user's scripts would be.
        ref=_script(2, 10, "words serialise routes formulas diff"),
        long=_script(3, 300, "words serialise routes particles pipeline formulas diff"),
    ),
    _compressor("lz4", "lz4", "-9 -c", (6 * MB, 12 * MB, 450 * MB)),
    # A solver's time swings widely from one instance to the next, so the seeds were chosen for their length.
    Program(
        "picosat",
        "picosat",
        train=_factorise(14, 1),
        ref=_factorise(15, 7),
        long=_factorise(20, 3),
        configure=("./configure.sh",),
    ),
    _compressor("zopfli", "zopfli", "--i5 -c", (40 * KB, 150 * KB, 7500 * KB)),
)


def _example(name: str) -> Program:
    """An example states its own goal and workloads; make expands them."""
    show = "bench-show: ; @: $(info $(PEAK_GOAL))$(info $(PEAK_RUN))$(info $(PEAK_REF))"
    goal, train, ref = run(["make", "-s", f"--eval={show}", "bench-show"], cwd=EXAMPLES / name).splitlines()
    long = f"for _ in {' '.join(map(str, range(EXAMPLE_LONG_REPEATS)))}; do sh -c {shlex.quote(ref)}; done"
    return Program(name, goal, Workload(train), Workload(ref), Workload(long), upstream=False)


def upstream_names() -> list[str]:
    return [program.name for program in UPSTREAM]


def names() -> list[str]:
    return upstream_names() + sorted(path.parent.name for path in EXAMPLES.glob("*/Makefile"))


def find(name: str) -> Program:
    return next((program for program in UPSTREAM if program.name == name), None) or _example(name)
