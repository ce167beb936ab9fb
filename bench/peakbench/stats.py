"""Speed-ups with 95% intervals. All arithmetic is on logarithms, so a gain and the same loss cancel."""

import ctypes
import ctypes.util
import math
import statistics
from collections.abc import Sequence
from typing import TypedDict


class Estimate(TypedDict):
    speedup: float
    interval: list[float]
    pairs: int


def _t_quantile(probability: float, degrees_of_freedom: int) -> float:
    quantile = ctypes.CDLL(ctypes.util.find_library("gsl")).gsl_cdf_tdist_Pinv
    quantile.restype = ctypes.c_double
    return float(quantile(ctypes.c_double(probability), ctypes.c_double(degrees_of_freedom)))


def _estimate(log_mean: float, half_width: float, pairs: int) -> Estimate:
    interval = [math.exp(log_mean - half_width), math.exp(log_mean + half_width)]
    return {"speedup": math.exp(log_mean), "interval": interval, "pairs": pairs}


def from_pairs(log_ratios: Sequence[float]) -> Estimate:
    """Student's t interval on paired log ratios."""
    n = len(log_ratios)
    half_width = _t_quantile(0.975, n - 1) * statistics.stdev(log_ratios) / math.sqrt(n)
    return _estimate(statistics.fmean(log_ratios), half_width, n)


def geometric_mean(estimates: Sequence[Estimate]) -> Estimate:
    """The interval covers timing error, taken as independent; it leaves out a tuner's luck from seed to seed."""
    log_mean = statistics.fmean(math.log(each["speedup"]) for each in estimates)
    half_width = math.hypot(*(math.log(each["interval"][1] / each["speedup"]) for each in estimates)) / len(estimates)
    return _estimate(log_mean, half_width, sum(each["pairs"] for each in estimates))
