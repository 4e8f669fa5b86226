"""Two classes of points in a plane, as CSV."""

import numpy as np

POINTS = 400


def toy_csv(name: str) -> str:
    random, classes = np.random.default_rng(0), np.arange(POINTS) % 2
    along = random.random(POINTS)
    if name == "xor":
        quadrants = 1j ** (classes + 2 * random.integers(2, size=POINTS))
        points = (0.08 + 0.9 * along + 1j * random.uniform(0.08, 0.98, POINTS)) * quadrants
    elif name == "circles":
        points = (0.35 + 0.5 * classes + random.normal(0, 0.07, POINTS)) * np.exp(2j * np.pi * along)
    else:
        points = (0.08 + 0.9 * along) * np.exp(1j * np.pi * (3.2 * along + classes))
        points += random.normal(0, 0.025, (POINTS, 2)) @ [1, 1j]
    rows = (
        f"{point.real:.3f},{point.imag:.3f},{('orange', 'blue')[each]}\n"
        for point, each in zip(points, classes, strict=True)
    )
    return "x,y,colour\n" + "".join(rows)
