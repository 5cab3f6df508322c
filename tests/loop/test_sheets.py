"""A study in a spreadsheet, as a laboratory really fills it in."""

import io

import jax
import pandas as pd
import pytest

import jaxmoo
from jaxmoo import evolution

TEXT = """b,a,u,v,status,message
0.1,0.1,1,2,pending,
0.2,0.2,0,,pending,only the price is in
0.3,0.3,0,0,Failed ,spoilt
0.4,0.4,,,running,
0.5,0.5,,,spilled,
0.6,1.5,0,0,,
,,,,,
"""
DESIGN = evolution.nsga2(
    {"a": (0, 1), "b": (0, 1)}, ["u", "v"], budget=24, population=8, keep_evaluations=True
)


@pytest.mark.parametrize(
    "read",
    [
        pd.read_csv,
        lambda file: pd.read_csv(file, keep_default_na=False),
        lambda file: pd.read_csv(file).to_dict("records"),
    ],
)
def test_each_row_counts_as_what_it_is(read):
    sheet = read(io.StringIO(TEXT))
    state = jaxmoo.update(jaxmoo.initialize(DESIGN, jax.random.key(0)), sheet)
    found = jaxmoo.summarize(state).evaluations()
    assert list(found["a"]) == [0.1, 0.3, 0.5, 1.5]
    assert list(found["status"]) == ["ok", "failed", "failed", "outside"]
    assert list(found["message"]) == ["", "spoilt", "", ""]
    assert list(found["efficient"]) == [True, False, False, False]
    assert len(jaxmoo.suggest(state, pending=sheet)["a"]) == 8 - 4 - 2


def test_rows_with_values_are_not_pending_and_a_remark_is_named():
    start, earlier = (
        jaxmoo.initialize(DESIGN, jax.random.key(0)),
        pd.read_csv(io.StringIO(TEXT))[:1],
    )
    earlier = earlier.drop(columns="status")
    assert len(jaxmoo.suggest(jaxmoo.update(start, earlier), pending=earlier)["a"]) == 7
    with pytest.raises(ValueError, match=r"Row 0 of x has v = 'n\.d\.'"):
        jaxmoo.update(start, pd.read_csv(io.StringIO(TEXT.replace("1,2,p", "1,n.d.,p"))))
