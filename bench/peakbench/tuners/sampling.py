"""Optuna's TPE and plain random search, which differ only in their sampler."""

import math
import shutil
import statistics

import optuna

from ..builder import Choice
from .space import Space
from .task import Outcome, Task
from .trials import Trials

RUNS_PER_TRIAL = 5
# TPE ignores failed trials, and would go on proposing their flags. A bad time teaches it to avoid them.
FAILURE_PENALTY = 10


def tpe(task: Task) -> Outcome:
    return _search(task, optuna.samplers.TPESampler(seed=task.seed))


def uniform(task: Task) -> Outcome:
    return _search(task, optuna.samplers.RandomSampler(seed=task.seed))


def _search(task: Task, sampler: optuna.samplers.BaseSampler) -> Outcome:
    space = Space(task)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=sampler, direction="minimize")
    study.enqueue_trial(dict.fromkeys(space.options, 0))
    trials = Trials(task)
    start_s, best_s = None, math.inf
    with task.log.open("w") as log:
        while trials.left_s() > 0:
            trial = study.ask()
            point = [trial.suggest_categorical(name, range(len(values))) for name, values in space.options.items()]
            choice = space.choice(point)
            seconds = _median_seconds(trials, choice)
            study.tell(trial, seconds or FAILURE_PENALTY * task.training.wall_s)
            print(f"{trials.elapsed_s():.1f}", seconds, *choice.flags, file=log)
            if trial.number == 0:
                start_s = seconds
            if seconds and seconds < best_s:
                best_s = seconds
                trials.promote(choice)
    return trials.outcome(start_s / best_s if start_s else None)


def _median_seconds(trials: Trials, choice: Choice) -> float | None:
    tree = trials.build(choice)
    if tree is None:
        return None
    samples: list[float] = []
    while len(samples) < RUNS_PER_TRIAL and (seconds := trials.time_once(tree)):
        samples.append(seconds)
    shutil.rmtree(tree)
    return statistics.median(samples) if len(samples) == RUNS_PER_TRIAL else None
