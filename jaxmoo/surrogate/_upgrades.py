"""Searches in older files. Formats 1 and 2 held each value as a sum of three floats."""

from typing import Any

import numpy as np

from jaxmoo import gp
from jaxmoo._precision import bits, exact
from jaxmoo._precision.violations import total_violation
from jaxmoo._tracing.tags import Fields, Record, fields_of, in_format_2, retire, upgrade
from jaxmoo.loop import kit
from jaxmoo.surrogate._acquisition import former_acquisition
from jaxmoo.surrogate._data import Evaluations
from jaxmoo.surrogate._design import Design
from jaxmoo.surrogate._fit import NO_WARP, Fit
from jaxmoo.surrogate._result import Result
from jaxmoo.surrogate._state import State

retire("surrogate.Rows")

_UNSET: Any = None  # until the upgrade of the state, which knows the shapes


@upgrade(Design, version=1)
def _with_parts(old: Fields) -> Fields:
    n_targets = len(old["goals"].objectives) if old["scalarize"] is None else 1
    return old | {
        "reference": None if old["reference"] is None else _words(old["reference"]),
        "kernel": gp.Matern52(),
        "acquisition": former_acquisition(n_targets),
    }


@in_format_2(Design)
def _without_parts(new: Design) -> Any:
    """A design with other parts than the usual ones stays as it is, and so matches no old file."""
    fields = fields_of(new)
    kernel, acquisition = type(fields.pop("kernel")), type(fields.pop("acquisition"))
    usual = type(former_acquisition(new.n_targets)), type(new.usual_acquisition)
    if kernel is not gp.Matern52 or acquisition not in usual:
        return new
    if new.reference is not None:
        fields["reference"] = exact.split(bits.unpack(new.reference), exact.float_type())
    return Record("surrogate.Design", fields)


@upgrade(State, version=1)
def _with_words(old: Fields) -> Fields:
    design, rows = old["design"], old["rows"]
    firsts = exact.join(design.space.ends)[..., None, :, 0] * design.space.discrete
    x, outputs = bits.pack(exact.join(rows.x) - firsts), _words(rows.outputs)
    exponents = bits.exponents(outputs)[..., None, :]
    corrections = np.ldexp(np.asarray(old.pop("corrections")), -exponents)
    fit = Fit(old.pop("hyperparameters"), None, _UNSET, _UNSET, corrections)
    return old | {
        "rows": Evaluations(rows.unit, x, _words(rows.y), outputs, _UNSET, _UNSET),
        "fit": fit,
        "told": kit.no_receipts(design.budget, np.shape(old["status"])),
    }


upgrade(Evaluations, version=1)(lambda old: old | {"errors": _UNSET})
upgrade(Evaluations, version=2)(lambda old: old | {"outside": _UNSET})
upgrade(Fit, version=1)(lambda old: old | {"strength": _UNSET, "n": _UNSET})


@upgrade(State, version=2)
def _with_errors_and_warps(old: Fields) -> Fields:
    rows, fit = old["rows"], old["fit"]
    strength = np.full_like(fit.hyperparameters.noise, NO_WARP)
    return old | {
        "rows": rows._replace(errors=bits.pack(np.full(rows.outputs.shape[:-1], np.nan))),
        "fit": fit._replace(strength=strength, n=old["n_evaluations"]),
    }


@upgrade(State, version=3)
def _with_messages(old: Fields) -> Fields:
    rows = old["rows"]
    return old | {
        "rows": rows._replace(outside=np.zeros(rows.unit.shape[:-1], bool)),
        "messages": kit.Messages.blank(old["design"].budget, np.shape(old["status"])),
    }


@upgrade(Result, version=1)
def _with_standing(old: Fields) -> Fields:
    failed, front_y = np.asarray(old["failed"]), np.asarray(old["front_y"])
    efficient = ~np.isnan(front_y[..., 0])
    if efficient.shape != failed.shape or (failed.ndim == 1 and efficient.all()):

        def points(x: Any) -> list[str]:
            columns = x.values() if isinstance(x, dict) else np.asarray(x).T
            return list(map(repr, zip(*columns, strict=True)))

        efficient = np.isin(points(old["evaluated_x"]), points(old["front_x"])) & ~failed
    violation = total_violation(np.asarray(old["evaluated_g"]))
    violation = np.where(failed | np.isnan(old["evaluated_y"]).any(axis=-1), np.nan, violation)
    return old | {"violation": violation, "outside": np.zeros_like(failed), "efficient": efficient}


def _words(parts: Any) -> Any:
    return bits.pack(exact.join(parts))
