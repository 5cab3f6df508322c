"""Every argument of every public function, spoilt: a right answer, or our own error naming it."""

import functools
import inspect
import re
import traceback
import types
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import jaxmoo
from examples.own_algorithm import DifferentialEvolution
from jaxmoo import (
    bezier,
    evolution,
    indicators,
    pareto,
    plot,
    problems,
    surrogate,
)
from tests.calls import CALLS, KEY, Data, fixed_gp, fixed_simplex, regression
from tests.instances import SIX_MEANS, simulate_six, six_alternatives
from tests.oracles import ORACLES

ROWS = 12
BOUNDS = np.array([[0.0, 1.0], [0.0, 2.0]])
SEARCH = {"bounds": BOUNDS, "objectives": 2, "budget": 10}
# These take classes or a whole design's behaviour. Tests in `tests/loop` and `tests/gp` spoil them.
FOR_CLASSES = {
    f"loop.{name}" for name in ("check_contract", "pytree", "saved_as", "static", "upgrade")
}
FOR_CLASSES |= {"gp.learned"}
FREE_TEXT = {"alternatives", "checkpoint", "label", "like", "name", "objectives", "path", "value"}


def certifying(**more):
    return lambda data: {"state": jaxmoo.initialize(six_alternatives(budget=50)), **more}


def given(**arguments):
    return lambda data: arguments


def searched(data):
    state = jaxmoo.initialize(surrogate.design(**SEARCH, n_initial=10), KEY)
    return jaxmoo.summarize(jaxmoo.update(state, data.unit(2, 6), data.front(2, 6)))


def certified(data):
    return jaxmoo.summarize(jaxmoo.update(certifying()(data)["state"], np.arange(6), SIX_MEANS))


def in_the_plane(data):
    return {"costs": data.points(2)}


ARGUMENTS = {name: call.arguments for name, call in CALLS.items() if "," not in name} | {
    "initialize": given(design=evolution.nsga2(**SEARCH), key=KEY),
    "choose_next": certifying(),
    "update": certifying(x=np.arange(6), y=SIX_MEANS),
    "summarize": certifying(),
    "run": certifying(f=simulate_six, key=KEY),
    "run_python": certifying(f=simulate_six, key=KEY, until=5, progress=False),
    "save": given(path="saved", value=[1]),
    "load": given(path=Path(__file__).parent / "loop/format_1.npz"),
    "pareto.shortlist": lambda data: {"result": searched(data), "n": 2},
    "indicators.hypervolume_limit": given(n_objectives=4),
    "problems.get": given(name="dtlz2", n_variables=7, n_objectives=3),
    "problems.names": given(),
    "space.real": given(low=1.0, high=2.0),
    "space.integer": given(low=1, high=2),
    "space.categorical": given(choices=["a", "b"]),
    "space.boolean": given(n=2),
    "space.permutation": given(n=3),
    "space.table": given(frame={"size": [1, 2, 4]}),
    "space.linear": given(coefficients={"a": 1}, low=1.0, high=2.0),
    "space.define": given(variables=BOUNDS),
    "equal_to": given(value=1.0, tolerance=0.5),
    "suggest": lambda data: {"state": jaxmoo.initialize(evolution.nsga2(**SEARCH), KEY)},
    "optimize": given(f=np.sin, **SEARCH | {"budget": 513}, key=KEY, timeout=0, progress=False),
    "identification.design": given(alternatives=3, objectives=2, bounds=BOUNDS, epsilon=0.1),
    "extend_budget": certifying(budget=60.0),
    "identification.extend_budget": certifying(budget=60.0),
    "surrogate.design": given(**SEARCH, n_initial=4),
    "surrogate.minimize": given(fun=np.sin, bounds=BOUNDS, key=KEY, budget=1, progress=False),
    **{
        f"evolution.{name}": given(**SEARCH)
        for name in ("design", "nsga2", "nsga3", "front_only", "age_fitness")
    },
    "loop.design": given(algorithm=DifferentialEvolution(), **SEARCH),
    "evolution.genome": given(sample=jax.random.normal, vary=lambda key, a, b: a),
    "symbolic.search": lambda data: regression(data, budget=100),
    "bezier.indices": given(degree=2, n_vertices=3),
    "bezier.model": lambda data: {
        "control_points": data.points(2, 6),
        "degree": 2,
        "n_vertices": 3,
    },
    "bezier.Model.face": lambda data: {"self": fixed_simplex(), "vertices": [0, 1]},
    "bezier.Model.elevate": lambda data: {"self": fixed_simplex(), "by": 1},
    "study.run": given(
        design=six_alternatives(budget=20), f=simulate_six, keys=KEY[None], progress=False
    ),
    "study.noise_key": given(key=KEY),
    **{f"plot.{name}": in_the_plane for name in ("front", "domination_depth", "knee")},
    "plot.efficient_inputs": lambda data: in_the_plane(data) | {"x": data.unit(2)},
    "plot.attainment": lambda data: {"costs": data.points(2).reshape(2, -1, 2)},
    "plot.history": lambda data: {"values": data.points(4)},
    "plot.bezier": lambda data: {"model": fixed_simplex(), "values": data.front(3)},
    "plot.contours": given(models=np.sin, bounds=BOUNDS, resolution=3),
    "plot.surfaces": given(models=np.sin, bounds=BOUNDS, resolution=3),
    "plot.effects": lambda data: {"model": fixed_gp(), "variables": ["x2"]},
    "plot.leave_one_out": lambda data: {"model": fixed_gp()},
    "surrogate.model": certifying(),
    "plot.progress": lambda data: {"result": searched(data)},
    "plot.uncertain_front": lambda data: {"result": certified(data)},
}


def function_named(name):
    if name in CALLS:
        return CALLS[name].function
    found = jaxmoo
    for part in name.split("."):
        found = getattr(found, part)
    return found


def with_entry(array, value):
    array = np.array(array, float)
    array.flat[0] = value
    return array


def spoilt(valid):
    """Bad values for an argument, by what is wrong with them."""
    bad = {"text": "nonsense", "ragged": [[1.0, 2.0], [3.0]], "7 x 7 x 7": np.ones((7, 7, 7))}
    if isinstance(valid, np.ndarray):
        return bad | {
            "none": None,
            "strings": valid.astype(str),
            "scalar": 0.5,
            "flat": valid.ravel(),
            "no rows": valid[:0],
            "no columns": valid[..., :0],
            "one row": valid[:1],
            "reversed": valid[..., ::-1],
            "NaN": with_entry(valid, np.nan),
            "infinity": with_entry(valid, np.inf),
            "absurd": np.broadcast_to(valid[:1], (10**12, *valid.shape[1:])),
        }
    if type(valid) in (int, float):
        return bad | {"negative": -1, "fraction": 2.5, "NaN": np.nan, "absurd": 10**12}
    return bad | {"number": 3}


def fault(function, arguments, name, must_refuse, judge):
    """What is wrong with the way in which the call ends, if anything."""
    try:
        returned = function(**arguments)
    except Exception as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        ours = Path(jaxmoo.__file__).parent in Path(origin.filename).parents
        if isinstance(error, FileNotFoundError):
            return None
        if not (
            ours and origin.line.startswith("raise") and type(error) in (ValueError, TypeError)
        ):
            return f"raw {type(error).__name__}: {error}"
        # Where two arguments disagree, the message may as well blame the other.
        blamed = [name] if must_refuse else arguments
        named = any(re.search(rf"\b{one}\b", str(error)) for one in blamed)
        return None if named else f"not named: {error}"
    else:
        return "accepted" if must_refuse else judge(returned)
    finally:
        pyplot.close("all")


def verdict(name, arguments, spoilt_argument, kind, returned):
    """What is wrong with a value that was returned for a spoilt argument, if anything."""
    if name not in ORACLES or kind not in ORACLES[name].accepts.get(spoilt_argument, ()):
        return "accepted: refuse it, or check its answer in tests/oracles"
    given = types.SimpleNamespace(**arguments, function=name.rpartition(".")[2])
    try:
        with np.errstate(all="ignore"):
            ORACLES[name].check(returned, given)
    except AssertionError as error:
        reason = " ".join(str(error).split()) or traceback.extract_tb(error.__traceback__)[-1].line
        return f"wrong answer: {reason}"
    return None


def public_functions(module, prefix=""):
    for name in module.__all__:
        member = getattr(module, name)
        if isinstance(member, types.ModuleType):
            yield from public_functions(member, f"{prefix}{name}.")
        elif not inspect.isclass(member) and name not in problems.names():
            yield prefix + name


def test_no_public_function_is_left_out():
    verbs = {f"loop.{name}" for name in jaxmoo.__all__}  # the same functions, under a second name
    assert set(public_functions(jaxmoo)) <= set(ARGUMENTS) | verbs | FOR_CLASSES


@pytest.mark.parametrize("name", ARGUMENTS)
def test_spoilt_arguments(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function, valid = function_named(name), ARGUMENTS[name](Data(ROWS))
    if name == "symbolic.fit":  # each size that it accepts would compile for seconds
        monkeypatch.setattr("jaxmoo.symbolic._fit._evolved", lambda state, *_: (state, 0))
    parameters, faults = inspect.signature(function).parameters.values(), {}
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    for argument, value in (defaults | valid).items():
        if argument in ("self", "progress"):
            continue
        for kind, bad in spoilt(value).items():
            must_refuse = kind in ("text", "strings") and argument not in FREE_TEXT
            arguments = valid | {argument: bad}
            judge = functools.partial(verdict, name, defaults | arguments, argument, kind)
            if found := fault(function, arguments, argument, must_refuse, judge):
                faults[f"{argument}: {kind}"] = found[:300]
    assert not faults, "\n".join(f"{k} -> {v}" for k, v in faults.items())


def as_frame(array):
    return {1: pd.Series, 2: pd.DataFrame}.get(array.ndim, list)(array)


def as_integers(array):
    return array.astype(int) if (array % 1 == 0).all() else array


@pytest.mark.parametrize("name", [n for n in CALLS if "," not in n and n != "symbolic.fit"])
def test_data_as_users_hold_it(name):
    function, valid = CALLS[name].function, CALLS[name].arguments(Data(ROWS, "ties"))
    expected = jax.tree.leaves(function(**valid))
    for form in (np.ndarray.tolist, as_frame, as_integers):
        held = {k: form(v) if isinstance(v, np.ndarray) else v for k, v in valid.items()}
        for found, wanted in zip(jax.tree.leaves(function(**held)), expected, strict=True):
            if isinstance(wanted, np.ndarray | np.generic):
                np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)
            else:
                assert repr(found) == repr(wanted)


def test_a_transposed_table_is_answered_or_refused():
    wide = np.random.default_rng(0).random((3, 50_000))
    assert pareto.is_pareto_efficient(wide).all()
    assert indicators.igd(wide[:1], wide[1:2]) == pytest.approx(np.linalg.norm(wide[0] - wide[1]))
    np.testing.assert_allclose(bezier.fit(np.eye(3), wide, 1).model(np.eye(3)), wide, atol=1e-6)
    for call in (
        lambda: indicators.hypervolume(wide[:1], 1),
        lambda: indicators.estimate_hypervolume(wide, 1, key=KEY),
        lambda: pareto.improvement_direction(wide),
        lambda: plot.front(wide),
    ):
        with pytest.raises(ValueError, match="transposed"):
            call()
