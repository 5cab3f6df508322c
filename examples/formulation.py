"""A formulation study that is kept in a CSV file, with four mixtures a day.

The file is the whole study. `plan` adds the next mixtures to it, and the laboratory, which is
simulated here, fills in what it has measured.
"""

import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import jaxmoo
from jaxmoo import space, surrogate

ranges = {"resin": (0.2, 0.7), "filler": (0, 0.5), "hardener": (0.05, 0.3), "solvent": (0, 0.4)}
shares = {name: space.real(*ends, step=0.005) for name, ends in ranges.items()}
mixture = space.define(
    shares,
    where=[
        space.linear(dict.fromkeys(shares, 1), low=1, high=1),
        space.linear({"hardener": 1, "resin": -0.5}, high=0),
        lambda x: x["filler"] * x["solvent"] <= 0.08,  # or it settles
    ],
)
design = surrogate.design(
    mixture,
    ["strength", "price"],
    minimize={"strength": False, "price": True},
    constraints={"viscosity": jaxmoo.equal_to(3, tolerance=1)},
    budget=20,
    batch=4,
)
start = jaxmoo.initialize(design, jax.random.key(0))


def plan(path):
    sheet = pd.read_csv(path)
    state = jaxmoo.update(start, sheet)
    new = pd.DataFrame(jaxmoo.suggest(state, pending=sheet))
    new.to_csv(path, mode="a", header=False, index=False)
    return jaxmoo.summarize(state)


def laboratory(path, day):
    """Measure what is pending. On the second day one sample is spilled, and one has to wait."""
    sheet = pd.read_csv(path, dtype={"message": str})
    rows = sheet.index[sheet.status == "pending"]
    if day == 2:
        sheet.loc[rows[0], ["status", "message"]] = "failed", "spilled"
        rows = rows[1:-1]
    x = sheet.loc[rows]
    cure = np.exp(-30 * (x.hardener / x.resin - 0.3) ** 2)
    sheet.loc[rows, "strength"] = 80 * x.resin * (0.3 + cure) * (1 + x.filler - x.solvent)
    sheet.loc[rows, "price"] = 9 * x.resin + x.filler + 14 * x.hardener + 2 * x.solvent
    sheet.loc[rows, "viscosity"] = 1 + 3 * x.resin + 7 * x.filler - 5 * x.solvent
    sheet.loc[rows, "status"] = "done"
    sheet.to_csv(path, index=False)


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "study.csv"
    pd.DataFrame(jaxmoo.suggest(start)).to_csv(path, index=False)
    for day in range(1, 6):
        laboratory(path, day)
        result = plan(path)
        print(f"Day {day}: {result.n_evaluations} measured, {len(result.front_y)} efficient")
    print(result)
