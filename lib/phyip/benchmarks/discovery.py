"""How often `discover` recovers a known law from 500 noisy points, judged outside the range that it saw."""

import time
from typing import NamedTuple

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.progress import progress
from phyip.symbolic import Law, discover

ROWS = 500
NOISE = 0.01
SEEDS = range(1000, 1010)
WIDENING = 3.0
TOLERANCE = 0.02


class Case(NamedTuple):
    """A law and the data to find it in.

    Attributes:
        ranges: A range of positive numbers is drawn evenly in the logarithm, and any other evenly.
        terms: The coefficient of each term, keyed by the powers of the variables.
        additive: Whether the noise is 1% of the target's standard deviation, and not 1% of each value.
    """

    ranges: dict[str, tuple[float, float]]
    terms: dict[tuple[int, ...], float]
    additive: bool = False


LAWS = {
    "Energy density, 1.5 P + 0.5 rho v^2": Case(
        {"P": (5e4, 2e5), "rho": (0.5, 2), "v": (-500, 500)}, {(1, 0, 0): 1.5, (0, 1, 2): 0.5}
    ),
    "Gravity, G m1 m2 / r^2": Case(
        {"m1": (1e23, 1e27), "m2": (1e29, 1e31), "r": (1e10, 1e12)}, {(1, 1, -2): 6.674e-11}
    ),
    "Ideal gas, k N T / V": Case(
        {"N": (1e22, 1e24), "T": (100, 1000), "V": (1e-3, 1e-2)}, {(1, 1, -1): 1.381e-23}, True
    ),
    "Pipe flow, c p R^4 / L": Case({"p": (1e2, 1e4), "R": (1e-4, 1e-3), "L": (0.1, 1)}, {(1, 4, -1): 392.7}),
    "Fall, v t + a t^2 / 2": Case({"v": (-20, 20), "a": (1, 10), "t": (0.5, 5)}, {(1, 0, 1): 1, (0, 1, 2): 0.5}, True),
    "Drag, 6 pi eta R v + c R^2 v^2": Case(
        {"eta": (1e-3, 1e-2), "R": (1e-3, 1e-2), "v": (0.005, 0.1)}, {(1, 1, 1): 18.85, (0, 2, 2): 700}
    ),
    "Effective potential, h^2 / 2 r^2 - G M / r": Case(
        {"h": (2e15, 8e15), "M": (1e30, 4e30), "r": (3e10, 3e11)}, {(2, 0, -2): 0.5, (0, 1, -1): -6.674e-11}
    ),
    "Stellar pressure, k rho T / mu + a T^4 / 3": Case(
        {"rho": (1e2, 1e4), "mu": (0.5, 2), "T": (1e7, 1e8)}, {(1, -1, 1): 8254, (0, 0, 4): 2.522e-16}
    ),
    "Electron energy, p^2 / 2 m - c Z / r": Case(
        {"p": (1e-24, 5e-24), "Z": (1, 4), "r": (5e-11, 3e-10)}, {(2, 0, 0): 5.489e29, (0, 1, -1): -2.307e-28}, True
    ),
}
RANDOM = "Two random terms, powers -2 to 2, scales 1e-15 to 1e15"
CONTROLS = ("Gaussian noise", "Gravity with its target shuffled")


def random_case(rng: np.random.Generator) -> Case:
    """Two different terms of like size, in three variables that each span a factor of five."""
    powers = np.array(np.unravel_index(rng.choice(125, 2, replace=False), (5, 5, 5))).T - 2
    scales = 10.0 ** rng.uniform(-15, 15, 3)
    sizes = rng.uniform(0.3, 1, 2) * rng.choice([-1, 1], 2) / np.prod(scales**powers, axis=1)
    ranges = {name: (scale / 5**0.5, scale * 5**0.5) for name, scale in zip("abc", scales, strict=True)}
    return Case(ranges, {tuple(row.tolist()): size for row, size in zip(powers, sizes, strict=True)})


def draw(case: Case, rng: np.random.Generator, *, widening: float = 1.0) -> dict[str, Array]:
    """Points from the case's ranges, each stretched by a factor at both ends."""
    return {
        name: np.exp(rng.uniform(np.log(low / widening), np.log(high * widening), ROWS))
        if low > 0
        else rng.uniform(low * widening, high * widening, ROWS)
        for name, (low, high) in case.ranges.items()
    }


def term_values(case: Case, points: dict[str, Array]) -> Array:
    """Each term of the true law at each point."""
    table = np.array(list(points.values())).T
    return np.array([size * np.prod(table ** np.array(powers), axis=1) for powers, size in case.terms.items()])


def observe(case: Case, rng: np.random.Generator) -> tuple[dict[str, Array], Array]:
    """Points, and the law's values there with noise."""
    points = draw(case, rng)
    values = term_values(case, points).sum(axis=0)
    return points, values + NOISE * rng.normal(size=ROWS) * (values.std() if case.additive else values)


def is_recovered(law: Law, case: Case, rng: np.random.Generator) -> bool:
    """Whether the law has the true terms and no others, and is within 2% of the truth outside the fitted ranges."""
    symbols = [sympy.Symbol(name) for name in case.ranges]
    expected = {sympy.Mul(*map(pow, symbols, powers)) for powers in case.terms}
    if {term.as_coeff_Mul()[1] for term in sympy.Add.make_args(law.expression)} != expected:
        return False
    points = draw(case, rng, widening=WIDENING)
    outside = np.any(
        [(points[name] < low) | (points[name] > high) for name, (low, high) in case.ranges.items()], axis=0
    )
    terms = term_values(case, points)
    # Against the terms' summed sizes, as their sum can pass through zero.
    errors = (law.predict(points) - terms.sum(axis=0)) / np.abs(terms).sum(axis=0)
    return bool(np.sqrt(np.mean(errors[outside] ** 2)) < TOLERANCE)


def trial(name: str, seed: int) -> tuple[bool, str]:
    """Whether one search gave the right answer, and which engine ran it."""
    rng = np.random.default_rng([seed, *name.encode()])
    if name in CONTROLS:
        points, values = observe(LAWS["Gravity, G m1 m2 / r^2"], rng)
        law = discover(points, rng.normal(size=ROWS) if name == CONTROLS[0] else rng.permutation(values), seed=seed)
        return not law.found, law.engine
    case = random_case(rng) if name == RANDOM else LAWS[name]
    law = discover(*observe(case, rng), seed=seed)
    return is_recovered(law, case, rng), law.engine


def main() -> int:
    """Print the recovery table, a row at a time."""
    print("| Data | Right answer | Right | CPU seconds a search | Engine |\n|---|---|---|---|---|")
    for name in [*LAWS, RANDOM, *CONTROLS]:
        started = time.process_time()
        hits, engines = zip(*(trial(name, seed) for seed in progress(SEEDS, name)), strict=True)
        seconds = (time.process_time() - started) / len(SEEDS)
        answer = "nothing" if name in CONTROLS else "the law"
        print(f"| {name} | {answer} | {sum(hits)}/{len(hits)} | {seconds:.1f} | {engines[0]} |", flush=True)
    return 0
