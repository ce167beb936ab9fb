"""Times workloads with peak-time."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from .layout import PEAK_TIME
from .system import BenchError, run

NS_PER_S = 1e9


@dataclass(frozen=True)
class Run:
    wall_s: float
    cpu_s: float
    # How it ended, its status and a digest of its stdout: equal for runs that behaved alike.
    behaviour: tuple[str, int, str]


def time_runs(command: str, trees: list[Path], runs: int, timeout_s: float, shared: bool = False) -> list[list[Run]]:
    """Run the command in each of one or two trees. The result has a list for each tree, in order of run."""
    argv: list[str | Path] = [PEAK_TIME, "--runs", str(runs), "--timeout", str(math.ceil(timeout_s))]
    if shared:
        argv.append("--shared")
    for tree in trees:
        argv += ["--dir", tree, command]
    by_tree: list[list[Run]] = [[] for _ in trees]
    for row in sorted(json.loads(run(argv)), key=lambda row: row["run"]):
        behaviour = (row["outcome"], row["status"], row["stdout_digest"])
        by_tree[row["command"]].append(Run(row["wall_ns"] / NS_PER_S, row["cpu_ns"] / NS_PER_S, behaviour))
    return by_tree


def log_ratios(reference: list[Run], candidate: list[Run], shared: bool) -> list[float]:
    """Log speed-up in each pair. On a shared core, wall time includes the other side's turns, so CPU time is used."""
    pairs = zip(reference, candidate, strict=True)
    return [math.log(a.cpu_s / b.cpu_s if shared else a.wall_s / b.wall_s) for a, b in pairs]


class Expectation:
    """What a workload does, and roughly how long it takes, when built with the project's own flags."""

    FIRST_TIMEOUT_S = 600

    def __init__(self, command: str, own_tree: Path) -> None:
        ((first, second),) = time_runs(command, [own_tree], 2, self.FIRST_TIMEOUT_S)
        if first.behaviour != second.behaviour or first.behaviour[0] != "exited":
            raise BenchError(f"`{command}` is no usable workload: it gave {first.behaviour}, then {second.behaviour}")
        self.command = command
        self.behaviour = first.behaviour
        self.wall_s = min(first.wall_s, second.wall_s)
        self.timeout_s = 1 + 20 * self.wall_s

    def met_by(self, runs: list[Run]) -> bool:
        return all(one.behaviour == self.behaviour for one in runs)
