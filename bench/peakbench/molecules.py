"""Seeded inputs for MOPAC and HMMER."""

import random


def polyether(atoms: int, seed: int) -> bytes:
    """Asks for the best geometry of a bent chain -C-O-C-O-C-, of an odd number of heavy atoms up to 57."""
    draw, lines = random.Random(seed), ["AM1 T=99999", "polyether", ""]

    def place(element: str, length: float, angle: float, twist: float, *neighbours: int) -> None:
        """A line of the Z-matrix, in which every coordinate that has its atom is free to change."""
        values = [f"{value:.3f} {int(atom > 0)}" for value, atom in zip((length, angle, twist), neighbours)]
        lines.append(" ".join([element, *values, *(str(max(0, atom)) for atom in neighbours)]))

    for atom in range(1, atoms + 1):
        geometry = (1.42 * (atom > 1), 112 * (atom > 2), draw.gauss(180, 15) * (atom > 3))
        place("OC"[atom % 2], *geometry, atom - 1, atom - 2, atom - 3)
    for twist in (60, 180, 300):
        place("H", 1.1, 110, twist, 1, 2, 3)
        place("H", 1.1, 110, twist, atoms, atoms - 1, atoms - 2)
    for carbon in range(3, atoms - 1, 2):
        for twist in (122, -122):
            place("H", 1.1, 109, twist, carbon, carbon - 1, carbon + 1)
    return "\n".join([*lines, "0 0 0 0 0 0 0 0 0 0\n"]).encode()


def proteins(count: int, seed: int) -> bytes:
    """Random sequences in FASTA format, whose lengths spread about as those of real proteins do."""
    draw, records = random.Random(seed), []
    for number in range(count):
        residues = "".join(draw.choices("ACDEFGHIKLMNPQRSTVWY", k=30 + min(3000, int(draw.lognormvariate(5.6, 0.6)))))
        lines = (residues[start : start + 60] for start in range(0, len(residues), 60))
        records.append("\n".join([f">protein{number}", *lines, ""]))
    return "".join(records).encode()
