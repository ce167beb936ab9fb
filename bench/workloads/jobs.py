"""Ordinary work for a Python interpreter, in built-in modules only: jobs.py SEED ROUNDS JOB..."""

import sys


class Random:
    def __init__(self, seed):
        self.state = seed

    def below(self, limit):
        self.state = (self.state * 1103515245 + 12345) % 2147483648
        return (self.state >> 8) % limit


def words(random):
    syllables = "ka lo mi ne su ta ri po".split()
    text = " ".join("".join(syllables[random.below(8)] for _ in range(1 + random.below(4))) for _ in range(4000))
    counts = {}
    for word in text.title().split():
        counts[word] = counts.get(word, 0) + 1
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3]


def routes(random):
    links = {town: [(random.below(600), 1 + random.below(9)) for _ in range(4)] for town in range(600)}
    best, waiting = {0: 0}, [0]
    while waiting:
        town = waiting.pop(0)
        for other, length in links[town]:
            if best[town] + length < best.get(other, 1e9):
                best[other] = best[town] + length
                waiting.append(other)
    return sum(best.values())


def formulas(random):
    def grow(depth):
        return (random.below(3), grow(depth - 1), grow(depth - 1)) if depth else random.below(100) / 7

    def value(node):
        if isinstance(node, float):
            return node
        left, right = value(node[1]), value(node[2])
        return (left + right, left - right, max(left, right))[node[0]]

    return f"{value(grow(12)):.4f}"


def main(seed, rounds, *jobs):
    random = Random(int(seed))
    for _ in range(int(rounds)):
        for job in jobs:
            print(job, globals()[job](random))


main(*sys.argv[1:])
