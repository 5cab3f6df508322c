"""Keep a study's finished runs in a file, and tell that file from another study's."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmoo._tracing.arrays import to_host
from jaxmoo._tracing.programs import program_digest
from jaxmoo.loop import files
from jaxmoo.loop.kit import FrontResult
from jaxmoo.study._chunks import Task
from jaxmoo.study._outputs import OutputTable


class Study(NamedTuple):
    """Everything that determines a study's outputs."""

    settings: Any  # the designs and the parameters of `f`, stacked along one axis
    keys: Any
    task: Task
    shape: tuple[int, ...]

    def description(self) -> tuple[Any, ...]:
        """The study as its checkpoint stores it. Loading upgrades it along with the results."""
        (designs, parameters), task = self.settings, self.task
        key_data = np.asarray(jax.random.key_data(self.keys))
        return designs, key_data, (task.f, task.at, task.record), self.shape, parameters

    def setting(self, row: int) -> Any:
        """The design and the parameters of one run."""
        return jax.tree.map(lambda leaf: leaf[row // len(self.keys)], self.settings)


def attach_checkpoint(
    path: Path, table: OutputTable, study: Study, initial_outputs: Callable[[int], Any]
) -> None:
    """Load the finished runs in the locked checkpoint into `table`, and save there from now on.

    `initial_outputs(row)` gives the outputs of a run before its first evaluation.
    """
    program = program_digest(study.task, study.setting(0), study.keys[0], np.True_)
    notes = {"study": study.description(), "program": program, "build": _build()}
    contents = {"done": table.done, "outputs": table.outputs}
    if path.exists():
        written = files.read_records(path)
        if not _is_same_study(written, study):
            reason = (
                "is the checkpoint of another design or key, or another f, parameters, at or record"
            )
            files.refuse(path, reason)
        saved = files.read(path, contents, {}).value
        comparable = written.notes.get("build") == notes["build"]
        other_program = comparable and written.notes["program"] != program
        if (
            other_program
            or not _shapes_match(saved, table)
            or not _same_values(study, saved, comparable)
        ):
            files.refuse(path, "is the checkpoint of another f or record")
        _restore_outputs(table, saved, len(study.keys), initial_outputs)
    table.save = lambda: files.write(path, contents, notes, locked=True)
    table.save()  # so that a path that cannot be written costs no evaluation


def _is_same_study(written: files.Saved, study: Study) -> bool:
    """Whether the file has this study's designs, keys and task."""
    if written.format >= 3:
        return files.fingerprint(written.notes.get("study")) == files.fingerprint(
            study.description()
        )
    if not isinstance(written.value, dict) or set(written.value) != {"done", "outputs", "study"}:
        return False
    *description, parameters = study.description()
    form = files.form_in_format_2(written.value["outputs"])
    digest = files.fingerprint((*description, form), written.format)
    return not parameters and written.value["study"] == digest


@functools.cache
def _build() -> str:
    """A digest of jaxmoo's source, JAX's version and the backend, which all affect a program."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    tools = f"{jax.__version__} {jax.default_backend()}".encode()
    return hashlib.sha256(b"".join([tools, *sources])).hexdigest()


def _shapes_match(saved: dict[str, Any], table: OutputTable) -> bool:
    """Whether each saved array matches an output in path, shape and dtype."""
    slots = dict(jax.tree.leaves_with_path(table.outputs))
    return all(
        where in slots and (slots[where].shape, slots[where].dtype) == (leaf.shape, leaf.dtype)
        for where, leaf in jax.tree.leaves_with_path(saved["outputs"])
    )


def _same_values(study: Study, saved: dict[str, Any], same_program: bool) -> bool:
    """Whether `f` reproduces the values of one saved run.

    `f` is called only if comparing programs cannot decide: after a change of build, or if it has a
    callback.
    """
    task, row = study.task, saved["done"].argmax()
    results = saved["outputs"] if task.at is None else saved["outputs"][0]
    if task.random or not isinstance(results, FrontResult) or not saved["done"].any():
        return True
    run = jax.tree.map(lambda leaf: leaf[row], results)
    kept = run.evaluated_y is not None
    x, y = (run.evaluated_x, run.evaluated_y) if kept else (run.front_x, run.front_y)
    f = functools.partial(task.f, **study.setting(row)[1])
    if same_program and "pure_callback" not in str(jax.make_jaxpr(f)(x)):
        return True
    again = to_host(jax.jit(f)(x))
    again, known = again[0] if isinstance(again, tuple) else again, np.isfinite(y)
    if isinstance(again, dict):
        again = np.column_stack([again[name] for name in run.objectives])
    slack = 1e-3 * np.max(abs(y), axis=0, where=known, initial=0)
    return bool((~known | (abs(np.reshape(again, y.shape) - np.where(known, y, 0)) <= slack)).all())


def _restore_outputs(
    table: OutputTable, saved: dict[str, Any], n_keys: int, initial_outputs: Callable[[int], Any]
) -> None:
    """Copy the saved outputs into `table`. A field that the file lacks gets its initial value."""
    held = dict(jax.tree.leaves_with_path(saved["outputs"]))
    leaves = jax.tree.leaves_with_path(table.outputs)
    for first in range(0, len(table.done), n_keys) if len(held) < len(leaves) else ():
        for (_, leaf), blank in zip(leaves, jax.tree.leaves(initial_outputs(first)), strict=True):
            leaf[first : first + n_keys] = blank
    for where, leaf in leaves:
        leaf[:] = held.get(where, leaf)
    table.done[:] = saved["done"]
