"""irace, which races configurations one run at a time. It runs in R and asks for each run over a pipe."""

import re
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from ..builder import Choice
from ..system import BenchError, spawn
from .space import Space
from .task import Outcome, Task
from .trials import Trials

SCRIPT = Path(__file__).with_suffix(".R")
RACE_WINNER = re.compile(r"Best-so-far configuration:\s*(\d+)")
INITIAL_ID = 1
# irace plans from estimates and can overrun; the margin lets its last race finish.
PLANNED_SHARE = 0.95


@dataclass
class Configuration:
    choice: Choice
    tree: Path | None
    samples_s: list[float] = field(default_factory=list)


class Session:
    """Serves irace's experiments. Each configuration is built once, however often it is raced."""

    def __init__(self, task: Task, space: Space) -> None:
        self.trials = Trials(task)
        self._space = space
        self._configurations: dict[int, Configuration] = {}
        self._best = INITIAL_ID
        self._charged_s = 0.0

    def experiment(self, identity: int, point: list[int]) -> str:
        if identity not in self._configurations:
            choice = self._space.choice(point)
            self._configurations[identity] = Configuration(choice, self.trials.build(choice))
        configuration = self._configurations[identity]
        seconds = self.trials.time_once(configuration.tree) if configuration.tree else None
        if seconds:
            configuration.samples_s.append(seconds)
            if identity == self._best:
                self.promote(identity)
        # Charging all the time since the last answer makes irace's budget one of wall time.
        charge_s = self.trials.elapsed_s() - self._charged_s
        self._charged_s += charge_s
        # An infinite cost makes irace reject the configuration at once.
        return f"{seconds or 'Inf'} {charge_s}"

    def promote(self, identity: int) -> None:
        self._best = identity
        self.trials.promote(self._configurations[identity].choice)

    def claimed(self) -> float | None:
        initial, best = (self._configurations.get(identity) for identity in (INITIAL_ID, self._best))
        if not (initial and initial.samples_s and best and best.samples_s):
            return None
        return statistics.fmean(initial.samples_s) / statistics.fmean(best.samples_s)


def tune(task: Task) -> Outcome:
    space = Space(task)
    parameters = task.builder.work / "parameters.txt"
    domains = (",".join(map(str, range(len(values)))) for values in space.options.values())
    parameters.write_text("".join(f'p{i} "" c ({domain})\n' for i, domain in enumerate(domains)))
    session = Session(task, space)
    argv: list[str | Path] = ["Rscript", SCRIPT, parameters, str(int(task.budget_s * PLANNED_SHARE)), str(task.seed)]
    with spawn(argv, cwd=task.builder.work, stderr=subprocess.STDOUT) as process:
        ending = _converse(process, session, task.log)
    return session.trials.outcome(session.claimed(), ending=ending)


def _converse(process: "subprocess.Popen[str]", session: Session, log_path: Path) -> str:
    """Answer irace until it stops or the budget does, and say which."""
    assert process.stdin and process.stdout
    with log_path.open("w") as log:
        for line in process.stdout:
            log.write(line)
            if line.startswith("experiment "):
                identity, *point = map(int, line.split()[1:])
                answer = session.experiment(identity, point)
                if session.trials.left_s() <= 0:
                    return "stopped at the budget"
                print(answer, file=process.stdin, flush=True)
            elif winner := RACE_WINNER.match(line):
                session.promote(int(winner[1]))
            elif "Insufficient budget" in line:
                return "budget too small for a race"
    if process.wait() != 0:
        raise BenchError(f"irace failed; see {log_path}")
    return "finished"
