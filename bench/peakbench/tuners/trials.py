"""Builds, checks and times a peer's trials, and holds it to the budget."""

import time
from pathlib import Path

from ..builder import O3, Choice
from ..system import BenchError
from ..timing import time_runs
from .task import Incumbent, Outcome, Task

# Some flags hang the compiler. The first build, plain -O3, shows how long is normal.
BUILD_PATIENCE = 10


class Trials:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._start = time.monotonic()
        self._build_timeout_s: float = task.budget_s
        self._history: list[Incumbent] = []
        self._built = 0
        self._failed = 0

    def elapsed_s(self) -> float:
        return time.monotonic() - self._start

    def left_s(self) -> float:
        return self._task.budget_s - self.elapsed_s()

    def build(self, choice: Choice) -> Path | None:
        """The built tree, or None if the build failed or the budget ended it."""
        start = time.monotonic()
        try:
            tree = self._task.builder.build(choice, timeout_s=min(self._build_timeout_s, self.left_s()))
        except BenchError:
            self._failed += self.left_s() > 0
            return None
        if self._built == 0:
            self._build_timeout_s = 5 + BUILD_PATIENCE * (time.monotonic() - start)
        self._built += 1
        return tree

    def time_once(self, tree: Path) -> float | None:
        """Wall seconds of one run, or None if it misbehaved or the budget is spent."""
        if self.left_s() <= 0:
            return None
        training = self._task.training
        (runs,) = time_runs(training.command, [tree], 1, training.timeout_s)
        if not training.met_by(runs):
            self._failed += 1
            return None
        return runs[0].wall_s

    def promote(self, choice: Choice) -> None:
        if not self._history or self._history[-1].choice != choice:
            self._history.append(Incumbent(self.elapsed_s(), choice))

    def outcome(self, claimed: float | None, **details: object) -> Outcome:
        """A peer that got nowhere delivers its starting point."""
        return Outcome(
            winner=self._history[-1].choice if self._history else O3,
            seconds=self.elapsed_s(),
            variants=self._built,
            claimed=claimed,
            history=self._history,
            details={"failed_trials": self._failed, **details},
        )
