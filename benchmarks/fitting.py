"""Fits with no starting guess, with all their checks, against SciPy from a guess."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import curve_fit, least_squares

from benchmarks.timing import Job, Row, compare
from chemlab_gym import solution_ph
from chemlab_gym.fitting import fit, fit_file

DATA = Path(__file__).parents[2] / "shared" / "data"


def decay(time, k, initial, baseline):
    return baseline + (initial - baseline) * np.exp(-k * time)


def pinene(c, _, k1, k2, k3, k4, k5):
    a, _, b, _, e = c
    return -(k1 + k2) * a, k1 * a, k2 * a - (k3 + k4) * b + k5 * e, k3 * b, k4 * b - k5 * e


def gas_oil(c, _, k1, k2, k3):
    return -(k1 + k3) * c[0] ** 2, k1 * c[0] ** 2 - k2 * c[1]


# The file, the steps, the same as equations, the start, and SciPy's rough guess.
NETWORKS = {
    "alpha-pinene": ("cops_pinene.csv", "A -> B; A -> C; C -> D; C <=> E", pinene, [100, 0, 0, 0, 0], [1e-4] * 5),
    "gas oil": ("cops_gasoil.csv", "2 A -> A + B; B ->; 2 A -> A", gas_oil, [1, 0], [1.0] * 3),
}


def with_scipy(slopes, start, guess, time, measured):
    def residuals(logs):
        return (odeint(slopes, start, [0, *time], tuple(np.exp(logs)))[1:] - measured).ravel()

    return least_squares(residuals, np.log(guess), diff_step=1e-5)


def rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        for size in (20, 1000, 10_000, 100_000):
            time = np.linspace(0, 10, size)
            signal = decay(time, 0.4, 1, 0.1) + random.normal(0, 0.01, size)
            yardstick = "curve_fit from the truth", Job(partial(curve_fit, decay, time, signal, (0.4, 1, 0.1)))
            yield compare(f"fit kinetics, {size:,} readings", Job(partial(fit, "kinetics", time, signal)), yardstick)
            np.savetxt(path := Path(folder, "decay.csv"), np.c_[time, signal], "%.6f", ",", header="t,A")
            yield compare("the same from a file", Job(partial(fit_file, "kinetics", path)), yardstick)
    for size in (50, 500, 5000):
        volume = np.linspace(0, 24, size)
        ph = [solution_ph({"phosphate": 1 / (25 + v), "Na": 0.1 * v / (25 + v)}) for v in volume]
        job = Job(partial(fit, "titration", volume, ph + random.normal(0, 0.01, size)))
        yield compare(f"fit titration, {size:,} readings", job)
    for name, (file, steps, slopes, start, guess) in NETWORKS.items() if DATA.is_dir() else ():
        time, *columns = np.loadtxt(DATA / file, delimiter=",", skiprows=1).T
        y = dict(zip("ABCDE", columns, strict=False))
        ours = partial(fit, "network", time, y, reactions=steps, fix={"A_0": start[0]})
        theirs = partial(with_scipy, slopes, start, guess, time, np.transpose(columns))
        assert np.isclose(ours().sum_of_squares, 2 * theirs().cost, rtol=1e-4)
        yield compare(f"fit network, {name}", Job(ours), ("least_squares on odeint", Job(theirs)), 5)
