"""Records what a program's builds cost and how fast they run, for bench/replay.

Every cost is CPU time and every speed comes from pairs on a shared core, so other load on the machine matters little.
The grid is taken in order of importance until the allowance is spent. The replay models what is left out.
"""

import json
import random
import re
import resource
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .builder import OWN, Builder, Choice
from .layout import BENCH, REPO, Layout
from .programs import Program
from .system import BenchError, fresh_folder, note, read_json, run, write_file
from .timing import Expectation, log_ratios, time_runs
from .tuners.recipes import CLANG, NATIVE, PROFDATA
from .tuners.space import Space
from .tuners.task import Task

PAIRS = 6
SAMPLED_RUNS = 3
MOST_ROWS, FLAGS_IN_A_ROW = 6, 5
FLAGS = {"O2": ("-O2",), "O3": ("-O3",), "lto": ("-flto",), "native": NATIVE, "clang": ("-w",)}
FLAGS["runtime"] = ("-w", "-fno-plt", "-static-libstdc++", "-static-libgfortran")
# The first two are recorded whatever they cost.
GRID = (
    "O3 lto pgo",
    "O3",
    "O3 runtime",
    "clang O3 lto pgo",
    "clang O3 lto pgo context",
    "O3 lto",
    "O3 pgo",
    "O3 native",
    "clang O3",
    "O2",
)
ALLOCATORS = {
    "mimalloc": "LD_PRELOAD=libmimalloc.so.2",
    "jemalloc": "LD_PRELOAD=libjemalloc.so.2",
    "mimalloc+hugepages": "LD_PRELOAD=libmimalloc.so.2 MIMALLOC_LARGE_OS_PAGES=1",
    "jemalloc+hugepages": "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=thp:always",
}


@dataclass(frozen=True)
class Built:
    tree: Path
    compile_s: dict[str, float]
    link_s: float


def _spent_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _build(builder: Builder, choice: Choice) -> Built:
    tree, compile_s, link_s = builder.build(choice), defaultdict[str, float](float), 0.0
    for path in builder.times.iterdir():
        command, *_, children = path.read_text().splitlines()
        seconds = sum(60 * int(minutes) + float(rest) for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", children))
        sources = [Path(word).stem for word in command.split() if word.endswith((".c", ".cc", ".cpp", ".cxx", ".f"))]
        for source in sources:
            compile_s[source] += seconds / len(sources)
        if not sources:
            link_s += seconds
    return Built(tree, compile_s, link_s)


def _costs(built: Built) -> dict[str, float]:
    return {"compile_s": round(sum(built.compile_s.values()), 2), "link_s": round(built.link_s, 2)}


def _heat(own: Built, training: Expectation, out: Path) -> dict[str, Any]:
    """The share of the time in each source, in libraries and in the kernel, by sampling the project's own build."""
    source_of = {}
    for path in own.tree.rglob("*.o"):
        for name in re.findall(r"(?m) [tTW] (\S+)$", run(["nm", path])):
            source_of[name] = path.stem
    shares = defaultdict[str, float](float)
    for _ in range(SAMPLED_RUNS):
        command = f"{training.command} >/dev/null; true"
        run([REPO / "build/bin/peak-profile", out, command, "0.25"], cwd=own.tree)
        profile = read_json(out)
        shares[":kernel"] += profile["kernel"] / SAMPLED_RUNS
        unit = (1 - profile["kernel"]) / max(1, profile["samples"]) / SAMPLED_RUNS
        for module in profile["modules"]:
            is_own = Path(module["path"]).is_relative_to(own.tree)
            for function in module["functions"]:
                name, share = function["name"], function["samples"] * unit
                if is_own:
                    shares[":own"] += share
                    shares[source_of.get(name, "")] += share
            if not is_own:
                shares[":libraries"] += module["samples"] * unit
    ranked = sorted(own.compile_s, key=lambda name: (-shares[name], name))
    return {
        "shares": {name: round(shares[f":{name}"], 3) for name in ("own", "libraries", "kernel")},
        "sources": [[name, round(own.compile_s[name], 2), round(shares[name], 4)] for name in ranked],
    }


def _string_headers(folder: Path) -> Path:
    """The headers of the `runtime` lever, as its paragraph of the wrapper writes them."""
    paragraph = REPO / "lua/peak/build/wrapper/runtime.sh"
    run(["sh", "-c", 'like() { true; }; state=$1 sources=any; . "$0"', paragraph, folder])
    return folder / "include"


class Recorder:
    def __init__(self, program: Program, layout: Layout) -> None:
        self.builder = Builder(program, layout, layout.work / f"record-{program.name}")
        self.own = _build(self.builder, OWN)
        self.training = Expectation(program.train.command, self.own.tree)
        self._profiles: dict[bool, Path] = {}

    def rate(self, tree: Path, shared: bool = True) -> dict[str, float]:
        """The log speed-up over the project's own build, and the deviation of one pair."""
        training = self.training
        before, after = time_runs(self.command, [self.own.tree, tree], PAIRS, 10 * training.timeout_s, shared)
        if not training.met_by(after):
            raise BenchError("the output changed")
        ratios = log_ratios(before, after, shared=True)
        return {"gain": round(statistics.fmean(ratios), 4), "noise": round(statistics.stdev(ratios), 4)}

    @property
    def command(self) -> str:
        """The training run, under the allocator that a tree sets up in a file."""
        return f"[ ! -f allocator ] || . ./allocator; {self.training.command}"

    def cells(self, name: str, extra: tuple[str, ...] = ()) -> Iterator[dict[str, Any]]:
        """One cell of the grid, after the instrumented build that it needs."""
        words = name.split()
        is_clang, flags = "clang" in words, [flag for word in words for flag in FLAGS.get(word, ())]
        tools = CLANG if is_clang else {}
        if "runtime" in words:
            flags.append(f"-isystem{_string_headers(self.builder.work)}")
        if "pgo" in words:
            if is_clang not in self._profiles:
                yield self._train(is_clang, tools)
            profile = self._train_in_context(flags) if "context" in words else self._profiles[is_clang]
            flags += [f"-fprofile-use={profile}", "-w"]
            flags += [] if is_clang else ["-fprofile-partial-training"]
        built = _build(self.builder, Choice([*flags, *extra], tools=tools))
        yield {"with": [*words, *extra], **_costs(built), **self.rate(built.tree)}
        for allocator, settings in ALLOCATORS.items() if name == GRID[0] else ():
            write_file(built.tree / "allocator", f"export {settings}\n".encode())
            yield {"with": [*words, allocator], **self.rate(built.tree)}

    def _train(self, is_clang: bool, tools: dict[str, str]) -> dict[str, Any]:
        counts = self.builder.work / f"counts-{len(self._profiles)}"
        built = _build(self.builder, Choice(["-O3", "-w", f"-fprofile-generate={counts}"], tools=tools))
        fresh_folder(counts)
        ((training,),) = time_runs(self.training.command, [built.tree], 1, 10 * self.training.timeout_s)
        self._profiles[is_clang] = counts.with_suffix(".profdata") if is_clang else counts
        if is_clang:
            run([PROFDATA, "merge", "--output", self._profiles[is_clang], counts])
        words = ["clang", "O3", "instrumented"] if is_clang else ["O3", "instrumented"]
        return {"with": words, **_costs(built), "run_s": round(training.cpu_s, 3)}

    def _train_in_context(self, flags: list[str]) -> Path:
        """Clang's second profile, joined to its first."""
        first, counts = self._profiles[True], self.builder.work / "counts-in-context"
        built = self.builder.build(
            Choice([*flags, f"-fprofile-use={first}", f"-fcs-profile-generate={counts}"], tools=CLANG)
        )
        fresh_folder(counts)
        time_runs(self.training.command, [built], 1, 10 * self.training.timeout_s)
        run([PROFDATA, "merge", "--output", counts.with_suffix(".profdata"), counts, first])
        return counts.with_suffix(".profdata")

    def rows(self) -> Iterator[tuple[str, ...]]:
        """Seeded rows of a few flags from peak's own space."""
        task = Task(self.builder, self.training, 0, 1, self.builder.work / "list.log", REPO)
        options, draw = list(Space(task).options.values()), random.Random(self.builder.program.name)
        options = [values for values in options if not re.match(r"-O|-flto", values[1][0])]
        for _ in range(MOST_ROWS):
            yield tuple(word for values in draw.sample(options, FLAGS_IN_A_ROW) for word in draw.choice(values[1:]))


def record(program: Program, layout: Layout, allowance_s: int) -> Path:
    ends_s, recorder = _spent_s() + allowance_s, Recorder(program, layout)
    own, training = recorder.own, recorder.training
    ((solo,),) = time_runs(training.command, [own.tree], 1, 10 * training.timeout_s)
    cells = [{"with": [], **_costs(own), "run_s": round(solo.cpu_s, 3), **recorder.rate(own.tree)}]
    head = {
        "program": program.name,
        "compiler": run(["cc", "--version"]).splitlines()[0],
        "processor": re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0],
        "pairs": PAIRS,
        "solo_noise": recorder.rate(own.tree, shared=False)["noise"],
        **_heat(own, training, recorder.builder.work / "profile.json"),
    }

    def add(name: str, extra: tuple[str, ...] = ()) -> None:
        try:
            cells.extend(recorder.cells(name, extra))
        except BenchError as error:
            note(f"{program.name}: {name} {' '.join(extra)}: {error}")

    for place, name in enumerate(GRID):
        if place < 2 or _spent_s() < ends_s:
            add(name)
    for row in recorder.rows() if _spent_s() < ends_s else ():
        if _spent_s() < ends_s:
            add("O3", row)

    lines = [f" {json.dumps(name)}: {json.dumps(value)}," for name, value in head.items()]
    listed = ",\n".join(f"  {json.dumps(cell)}" for cell in cells)
    path = BENCH / "recordings" / f"{program.name}.json"
    write_file(path, "\n".join(["{", *lines, ' "cells": [', listed, " ]", "}\n"]).encode())
    return path
