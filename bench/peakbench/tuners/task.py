"""What a tuner is given, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..builder import Builder, Choice
from ..judge import Baseline
from ..timing import Expectation


@dataclass(frozen=True)
class Task:
    builder: Builder
    training: Expectation
    budget_s: int
    seed: int
    log: Path
    # The checkout whose peak is run.
    checkout: Path


@dataclass(frozen=True)
class Incumbent:
    """The tuner's best from `seconds` into its run."""

    seconds: float
    choice: Choice


@dataclass(frozen=True)
class Outcome:
    winner: Choice
    seconds: float = 0
    variants: int = 0
    # The tuner's own figure for its winner.
    claimed: float | None = None
    claimed_over: Baseline = "O3"
    history: list[Incumbent] = field(default_factory=list)
    # False when an incumbent needs more than its flags to be built again.
    history_buildable: bool = True
    # The winner is delivered as peak-flags.mk in the builder's folder.
    as_fragment: bool = False
    # The winner, if the tuner has built it from clean already.
    tree: Path | None = None
    # The tuner ended with an error, which leaves its user with the project's own flags.
    stopped: bool = False
    details: dict[str, Any] = field(default_factory=dict)
