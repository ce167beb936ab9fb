"""The one judge of every tuner. Its run counts are fixed before it sees a result."""

from pathlib import Path
from typing import Literal, TypedDict

from . import stats
from .builder import O3, OWN, Builder
from .stats import Estimate
from .system import BenchError
from .timing import Expectation, log_ratios, time_runs

Baseline = Literal["own", "O3"]
MIN_PAIRS = 4
# Shares of the judging time. The headline figure, over -O3, gets the most.
OVER_O3_SHARE = 0.4
OVER_OWN_SHARE = 0.1
SOLO_SHARE = 0.1
TRAINING_SHARE = 0.15
OTHER_JOB_SHARE = 0.25


class Verdict(TypedDict):
    # With any status but "ok", the figures are those of the project's own flags.
    status: Literal["ok", "wrong_output", "build_failed", "stopped"]
    over_O3: Estimate
    over_own: Estimate
    solo_over_O3: Estimate
    other_job_over_O3: Estimate
    # On the tuner's own workload and over the baseline of its claim: like for like with that claim.
    on_training: Estimate


class WrongOutput(BenchError):
    pass


class Judge:
    def __init__(self, builder: Builder, training_command: str, seconds: float) -> None:
        self._seconds = seconds
        self._baselines: dict[Baseline, Path] = {"own": builder.baseline(OWN), "O3": builder.baseline(O3)}
        self._reference = Expectation(builder.program.ref.command, self._baselines["own"])
        self._other_job = Expectation(builder.program.other.command, self._baselines["own"])
        self.training = Expectation(training_command, self._baselines["own"])

    def verdict(self, tree: Path | None, claimed_over: Baseline) -> Verdict:
        """Judge a built winner; None stands for one that did not build."""
        if tree is None:
            return {**self._measure(self._baselines["own"], claimed_over), "status": "build_failed"}
        try:
            return self._measure(tree, claimed_over)
        except WrongOutput:
            return {**self._measure(self._baselines["own"], claimed_over), "status": "wrong_output"}

    def checkpoint(self, tree: Path | None) -> Estimate:
        """The headline figure alone, by the same rules."""
        try:
            return self._over_o3(tree or self._baselines["own"])
        except WrongOutput:
            return self._over_o3(self._baselines["own"])

    def _over_o3(self, tree: Path) -> Estimate:
        return self._compare(tree, "O3", self._reference, OVER_O3_SHARE)

    def _measure(self, tree: Path, claimed_over: Baseline) -> Verdict:
        return {
            "status": "ok",
            "over_O3": self._over_o3(tree),
            "over_own": self._compare(tree, "own", self._reference, OVER_OWN_SHARE),
            "solo_over_O3": self._compare(tree, "O3", self._reference, SOLO_SHARE, shared=False),
            "other_job_over_O3": self._compare(tree, "O3", self._other_job, OTHER_JOB_SHARE),
            "on_training": self._compare(tree, claimed_over, self.training, TRAINING_SHARE),
        }

    def _compare(self, tree: Path, over: Baseline, work: Expectation, share: float, shared: bool = True) -> Estimate:
        # An even count lets each side start first equally often.
        pairs = max(MIN_PAIRS, 2 * round(self._seconds * share / (4 * work.wall_s)))
        baseline, winner = time_runs(work.command, [self._baselines[over], tree], pairs, work.timeout_s, shared)
        if not work.met_by(baseline):
            raise BenchError(f"the {over} build changes the output of `{work.command}`, so nothing can be judged")
        if not work.met_by(winner):
            raise WrongOutput(f"{tree} changes the output of `{work.command}`")
        return stats.from_pairs(log_ratios(baseline, winner, shared))
