"""Seeded input for the SAT solver: a multiplier circuit whose product is fixed, in DIMACS form.

Circuits have the structure of industrial instances, which uniform random clauses lack.
"""

import itertools
import math
import random
from collections.abc import Callable


class Circuit:
    """Gates as clauses (Tseitin's encoding). A wire is a variable's number."""

    def __init__(self) -> None:
        self.wires = 0
        self.clauses: list[list[int]] = []

    def wire(self) -> int:
        self.wires += 1
        return self.wires

    def conjunction(self, a: int, b: int) -> int:
        out = self.wire()
        self.clauses += [[-out, a], [-out, b], [out, -a, -b]]
        return out

    def counter(self, inputs: list[int], holds: Callable[[int], bool]) -> int:
        """A wire that is true when `holds` accepts the number of true inputs."""
        out = self.wire()
        for values in itertools.product((False, True), repeat=len(inputs)):
            other_row = [-wire if value else wire for wire, value in zip(inputs, values)]
            self.clauses.append([*other_row, out if holds(sum(values)) else -out])
        return out

    def multiplier(self, bits: int) -> list[int]:
        """The product's wires, lowest first, for two free factors of `bits` bits."""
        left, right = ([self.wire() for _ in range(bits)] for _ in range(2))
        columns: list[list[int]] = [[] for _ in range(2 * bits + 1)]
        for (i, a), (j, b) in itertools.product(enumerate(left), enumerate(right)):
            columns[i + j].append(self.conjunction(a, b))
        for column, higher in itertools.pairwise(columns):
            while len(column) > 1:
                addends = column[:3]
                column[:] = [*column[3:], self.counter(addends, lambda ones: ones % 2 == 1)]
                higher.append(self.counter(addends, lambda ones: ones >= 2))
        return [column[0] for column in columns[:-1]]


def _prime(bits: int, rng: random.Random) -> int:
    while True:
        n = rng.getrandbits(bits) | 1 << (bits - 1) | 1
        if all(n % divisor for divisor in range(3, math.isqrt(n) + 1, 2)):
            return n


def generate(bits: int, seed: int) -> bytes:
    """Asks for the two `bits`-bit prime factors of a number. The model printed gives the output check substance."""
    rng = random.Random(seed)
    product = _prime(bits, rng) * _prime(bits, rng)
    circuit = Circuit()
    for place, wire in enumerate(circuit.multiplier(bits)):
        circuit.clauses.append([wire if product >> place & 1 else -wire])
    lines = [f"p cnf {circuit.wires} {len(circuit.clauses)}"]
    lines += [" ".join(map(str, [*clause, 0])) for clause in circuit.clauses]
    return ("\n".join(lines) + "\n").encode()


def uniform(variables: int, seed: int) -> bytes:
    """Random clauses of three literals, a few more than can usually be satisfied."""
    rng, count = random.Random(seed), round(4.4 * variables)
    lines = [f"p cnf {variables} {count}"]
    for _ in range(count):
        lines.append(" ".join(str(rng.choice((v, -v))) for v in rng.sample(range(1, variables + 1), 3)) + " 0")
    return ("\n".join(lines) + "\n").encode()
