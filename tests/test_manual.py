"""The examples, and the code in the README and the docs, run as they are written."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from matplotlib import pyplot

from jaxmoo._tracing import tags

ROOT = Path(__file__).parent.parent
CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if CODE.search(page.read_text("utf-8"))
]
EXPECTED = {
    "tour": ["14 of 406 cars", "Certified optimal: A1, A2, A3"],
    "tune_forest": ["Killed with", "after 30 evaluations (BUDGET)", "criterion"],
    "formulation": ["after 20 evaluations (BUDGET)", "1 evaluations failed, 1 with spilled"],
    "elastic_net": ["Within 1%: True"],
    "consistency_gan": ["predicts held-out weights: True"],
    "selection_criteria": ["ECAN"],
    "compare_algorithms": ["front_only", "p_value"],
    "own_algorithm": ["with large", "after 3,000 evaluations (BUDGET)"],
    "certify_models": ["Stopped: identified"],
    "chemical_process": ["Time -0.52, temperature 1.68, catalyst -0.58", "Desirability 0.9449"],
}

SMALLER = {"selection_criteria": ["1", "1000"], "compare_algorithms": ["zdt1"]}


@pytest.fixture(autouse=True)
def _as_a_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tagged = dict(tags.CLASSES)  # an example defines again the classes that other tests import
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield
    tags.CLASSES.update(tagged)
    pyplot.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [path.name, *SMALLER.get(path.stem, [])])
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    for phrase in EXPECTED[path.stem]:
        assert phrase in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page):
    exec(compile("\n".join(CODE.findall(page.read_text("utf-8"))), str(page), "exec"), {})


def test_importing_loads_nothing_heavy_and_changes_no_setting():
    script = (
        "import sys, jax; before = dict(jax.config.values); import jaxmoo;"
        "assert before == jax.config.values;"
        "assert not {'matplotlib', 'tqdm', 'optax', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
