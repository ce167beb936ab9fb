"""What a developer gets without a search."""

from ..builder import O3, Choice
from ..system import BenchError
from ..timing import time_runs
from .task import Outcome, Task


def flags(_task: Task, choice: Choice) -> Outcome:
    return Outcome(choice)


def profile_guided(task: Task) -> Outcome:
    """-O3 with a profile of the training workload, and nothing else."""
    profile = task.builder.work / "profile"
    instrumented = task.builder.build(Choice([*O3.flags, f"-fprofile-generate={profile}"]))
    (runs,) = time_runs(task.training.command, [instrumented], 1, task.training.timeout_s)
    if not task.training.met_by(runs) or not profile.exists():
        raise BenchError(f"the instrumented build in {instrumented} gave wrong output or no profile")
    # Sources that the program does not link have no profile, which -Werror would make fatal.
    return Outcome(Choice([*O3.flags, f"-fprofile-use={profile}", "-Wno-missing-profile"]))
