"""`nox` runs the checks; `nox -s benchmarks -- pareto` runs one benchmark, or with no name all."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nox

AS_USERS = {"JAXMOO_TEST_AS_USERS": "1"}  # see tests/compilation.py

nox.options.sessions = ["lint", "types", "tests", "docs"]


@nox.session
def tests(session: nox.Session) -> None:
    session.install("-e", ".[test]")
    session.run("pytest", *session.posargs, env=AS_USERS)


@nox.session(python="3.11")
@nox.parametrize("x64", [False, True])
def oldest(session: nox.Session, x64: bool) -> None:
    session.install("-e", ".[test]", "jax==0.10.2", "jaxlib==0.10.2")
    session.run("pytest", *session.posargs, env=AS_USERS | {"JAX_ENABLE_X64": str(x64)})


@nox.session(python="3.13")
@nox.parametrize("x64", [False, True])
def newest(session: nox.Session, x64: bool) -> None:
    session.install("--upgrade", "-e", ".[test]", "jax", "jaxlib")
    session.run("pytest", *session.posargs, env=AS_USERS | {"JAX_ENABLE_X64": str(x64)})


@nox.session(venv_backend="none")
def device(session: nox.Session) -> None:
    """The tests and the benchmarks in this environment, on whichever device its JAX finds."""
    session.run("python", "-c", "import jax; print(jax.devices()[0].device_kind)")
    session.run("pytest", "-n", "0", env=AS_USERS | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    _run_benchmarks(session)


@nox.session
def lint(session: nox.Session) -> None:
    session.install("ruff", "import-linter")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    session.install("-e", ".", "mypy", "scipy-stubs", "types-tqdm")
    session.run("mypy")


@nox.session
def docs(session: nox.Session) -> None:
    session.install("-e", ".[docs]")
    session.run("sphinx-build", "-q", "--fail-on-warning", "docs", "docs/_build")


@nox.session
def benchmarks(session: nox.Session) -> None:
    session.install("-e", ".[benchmarks]")
    _run_benchmarks(session)


@nox.session
def smoke(session: nox.Session) -> None:
    """Every benchmark at tiny sizes, two at a time, to show that it still runs."""
    session.install("-e", ".[test]")
    env = {"JAXMOO_SMOKE": "1"}  # they then compile as quickly as under plain pytest

    def run(name: str) -> object:
        return session.run("python", "-m", f"tests.benchmarks.{name}", env=env, silent=True)

    with ThreadPoolExecutor(2) as pool:
        for output in pool.map(run, _benchmark_names(session)):
            print(output)


def _run_benchmarks(session: nox.Session) -> None:
    for name in _benchmark_names(session):
        session.run("python", "-m", f"tests.benchmarks.{name}")


def _benchmark_names(session: nox.Session) -> list[str]:
    scripts = Path("tests/benchmarks").glob("*.py")
    found = [path.stem for path in scripts if "__main__" in path.read_text("utf-8")]
    return session.posargs or sorted(found)
