"""The project's targets against what was measured. All are on the six real programs at five minutes."""

from collections.abc import Callable

from . import markdown, programs
from .markdown import speedup
from .results import Results, judged_as_claimed
from .stats import Estimate
from .tuners import PEERS

BUDGET_S = 300
QUICK_BUDGET_S = 60
REAL = programs.upstream_names()

# The measured value and whether it meets the target; None until every cell it needs is there.
Finding = tuple[str, bool] | None


def _defaults(results: Results) -> Finding:
    mean = results.mean("peak", BUDGET_S, REAL)
    return (speedup(mean), mean["speedup"] >= 1.04) if mean else None


def _none_slower(results: Results) -> Finding:
    if not results.mean("peak", BUDGET_S, REAL):
        return None
    over_own = [(cell["program"], cell["judged"]["over_own"]) for cell in results.select("peak", BUDGET_S, REAL)]
    name, lowest = min(over_own, key=lambda pair: pair[1]["speedup"])
    return f"lowest {speedup(lowest)} ({name})", all(estimate["interval"][1] >= 1 for _, estimate in over_own)


def _levers(results: Results) -> Finding:
    mean = results.mean("peak-levers", BUDGET_S, REAL)
    return (speedup(mean), mean["speedup"] >= 1.10) if mean else None


def _above_profile(results: Results) -> Finding:
    levers, profile = (results.mean(tuner, BUDGET_S, REAL) for tuner in ("peak-levers", "O3-pgo"))
    if not (levers and profile):
        return None
    return f"{speedup(levers)} against {speedup(profile)}", levers["speedup"] > profile["speedup"]


def _best_peer(results: Results) -> tuple[str, Estimate] | None:
    means = [(peer, mean) for peer in PEERS if (mean := results.mean(peer, BUDGET_S, REAL))]
    return max(means, key=lambda pair: pair[1]["speedup"]) if len(means) == len(PEERS) else None


def _twice_the_gain(results: Results) -> Finding:
    mean, best = results.mean("peak", BUDGET_S, REAL), _best_peer(results)
    if not (mean and best):
        return None
    gain, peer_gain = mean["speedup"] - 1, best[1]["speedup"] - 1
    return f"{gain:+.1%} against {peer_gain:+.1%} ({best[0]})", gain > 0 and gain >= 2 * peer_gain


def _time_to_match(results: Results) -> Finding:
    quick, best = results.mean("peak", QUICK_BUDGET_S, REAL), _best_peer(results)
    if not (quick and best):
        return None
    return f"{speedup(quick)} in 1 min against {speedup(best[1])} ({best[0]})", quick["speedup"] >= best[1]["speedup"]


def _claims(results: Results) -> Finding:
    if not results.mean("peak", BUDGET_S, REAL):
        return None
    cells = results.select("peak", BUDGET_S, REAL)
    gaps = [(100 * (c["claimed"] - judged_as_claimed(c)["speedup"]), c["program"]) for c in cells if c["claimed"]]
    mean_gap = sum(gap for gap, _ in gaps) / len(gaps)
    worst_gap, worst = max(gaps, key=lambda pair: abs(pair[0]))
    return f"{mean_gap:+.1f} points on average, at worst {worst_gap:+.1f} ({worst})", abs(worst_gap) <= 2


def _overhead(results: Results) -> Finding:
    if not results.mean("peak", BUDGET_S, REAL):
        return None
    share = max(c["details"]["spent"]["own_s"] / c["seconds"] for c in results.select("peak", BUDGET_S, REAL))
    return f"at most {share:.1%}", share < 0.05


def _memory(results: Results) -> Finding:
    if not results.mean("peak", BUDGET_S, REAL):
        return None
    megabytes = max(cell["details"]["memory_kb"] for cell in results.select("peak", BUDGET_S, REAL)) / 1024
    return f"at most {megabytes:.0f} MB", megabytes < 100


TARGETS: list[tuple[str, str, Callable[[Results], Finding]]] = [
    ("default settings", "1.04", _defaults),
    ("default settings, over each program's own flags", "none significantly slower", _none_slower),
    ('`PEAK_ALLOW="native pgo"`', "1.10", _levers),
    ('`PEAK_ALLOW="native pgo"` against `-O3` with a profile', "above it", _above_profile),
    ("gain against the best peer's", "twice as large", _twice_the_gain),
    ("time to match the best peer's 5-minute result", "1 minute", _time_to_match),
    ("claimed against judged speed-up", "within 2 points", _claims),
    ("time outside compilers and workloads", "under 5%", _overhead),
    ("peak's own memory", "under 100 MB", _memory),
]


def table(results: Results) -> str:
    rows = []
    for subject, target, check in TARGETS:
        finding = check(results)
        measured = [finding[0], markdown.met(finding[1])] if finding else [markdown.NOT_MEASURED, ""]
        rows.append([subject, target, *measured])
    return markdown.table(["Six real programs, 5 min", "Target", "Measured", ""], rows)
