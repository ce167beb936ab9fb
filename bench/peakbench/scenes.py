"""Seeded scenes for Raster3D's renderer."""

import math
import random

HEADER = """scene
{tiles} {tiles}
8 8
4
0 0 0
{shadows}
25
0.15
0.05
0.25
4.0
1 1 1
1 0 0 0
0 1 0 0
0 0 1 0
0 0 0 2.2
3
*
*
*
"""
GLASS = "8\n-1 -1 1 1 1 0.7 0 0 0 0\n"


def _numbers(*values: float) -> str:
    return " ".join(f"{value:.4f}" for value in values) + "\n"


def molecule(atoms: int, tiles: int, seed: int) -> bytes:
    """A chain of balls and sticks that casts shadows."""
    rng, here = random.Random(seed), [0.0, 0.0, 0.0]
    objects = [HEADER.format(tiles=tiles, shadows="T")]
    for _ in range(atoms):
        there = [0.99 * place + rng.gauss(0, 0.06) for place in here]
        colour = [rng.uniform(0.2, 1) for _ in range(3)]
        objects += ["2\n", _numbers(*there, rng.uniform(0.02, 0.05), *colour)]
        objects += ["3\n", _numbers(*here, 0.012, *there, 0.012, *colour)]
        here = there
    return "".join(objects).encode()


def sheets(steps: int, tiles: int) -> bytes:
    """Three transparent, wavy surfaces of triangles, with no shadows."""

    def corner(layer: int, i: int, j: int) -> list[float]:
        x, y = 2 * i / steps - 1, 2 * j / steps - 1
        return [x, y, 0.2 * layer + 0.1 * math.sin(5 * x + layer) * math.cos(4 * y)]

    objects = [HEADER.format(tiles=tiles, shadows="F"), GLASS]
    for layer in range(3):
        for i in range(steps):
            for j in range(steps):
                for third in (corner(layer, i + 1, j), corner(layer, i, j + 1)):
                    corners = [*corner(layer, i, j), *corner(layer, i + 1, j + 1), *third]
                    objects += ["1\n", _numbers(*corners, 0.3 + 0.3 * layer, 0.8, 0.5)]
    return "".join([*objects, "9\n"]).encode()
