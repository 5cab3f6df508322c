"""Resume a run from its file, and refuse a file that would mix two runs or lose evaluations."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxmoo._tracing.arrays import Array, narrowed
from jaxmoo.loop import _lineage, files
from jaxmoo.loop._protocol import State
from jaxmoo.loop._status import Status
from jaxmoo.loop.files import refuse


class Checkpoint:
    """The checkpoint file of one `run_python` call. The caller holds its lock."""

    def __init__(self, path: Path, f: Callable[..., Any], key: Array | None) -> None:
        self._path = path
        self._notes = {"key": _lineage.fingerprint(key), "problem": _problem_name(f)}
        self._starts: tuple[str, ...] = ()
        self._writing, self._closed = threading.Lock(), False
        self.owner = threading.get_ident()
        self.under_way: list[Any] = []
        """Notes on the proposals that the saved state does not wholly hold."""

    def resume(self, state: State) -> State:
        """The state to run from: `state` or the saved one, whichever continues the other.

        It is saved at once, so that a bad path fails before anything is evaluated.
        """
        starts = [*_lineage.ancestors(state), _lineage.evidence_digest(state)]
        if self._path.exists():
            saved = files.read(self._path, state, {}, notes=True)
            given, state = state, self._later(state, saved)
            if state is not given:
                self.under_way = saved.notes.get("under_way", [])
            starts = [*_lineage.ancestors(saved.value), *starts]
        self._starts = (*starts, _lineage.evidence_digest(state))
        self.save(state)
        return state

    def save(self, state: State) -> None:
        """Write the state. Only the states that runs started from are kept as its ancestors."""
        before, notes = _lineage.ancestors(state), self._notes | {"under_way": self.under_way}
        try:
            with self._writing:
                if not self._closed:
                    marked = _lineage.set_ancestors(state, self._starts)
                    files.write(self._path, marked, notes, locked=True)
        except BaseException:  # the file may hold either state
            _lineage.set_ancestors(state, [*before, *_lineage.ancestors(state)])
            raise

    def close(self) -> None:
        """Write no more. A worker may still return after the run has given up its lock."""
        with self._writing:
            self._closed = True

    def _later(self, state: State, file: files.Saved) -> State:
        """Whichever of the two continues the other. It raises if neither is known to."""
        if type(file.value) is not type(state):
            refuse(self._path, "is the checkpoint of another design or key")
        if (saved := state.continuing(file.value)) is None:
            reason = (
                f"is the checkpoint of a run with a larger budget, {file.value.spending()[1]:,g}"
            )
            refuse(self._path, reason, "Give the design at least that, or choose another path")
        if len({_identity(one, file.format) for one in (saved, state)}) > 1:
            refuse(self._path, "is the checkpoint of another design or key")
        if file.notes.get("key", self._notes["key"]) != self._notes["key"]:
            refuse(self._path, "is the checkpoint of a run whose f had another key")
        if len({file.notes.get("problem"), self._notes["problem"]} - {None}) > 1:
            refuse(self._path, f"is the checkpoint of another function, {file.notes['problem']}")
        # Formats 1 and 2 hold no ancestors, so a longer run in such a file is assumed to descend.
        if _descends(file.value, state) in ((True,) if file.format >= 3 else (True, None)):
            return saved
        if not _descends(state, file.value):
            refuse(
                self._path,
                f"holds {int(file.value.n_evaluations):,} evaluations and state holds "
                f"{int(state.n_evaluations):,}, but neither is known to continue the other",
                "To keep both, jaxmoo.load it, grant it more with jaxmoo.extend_budget if need be, "
                "and tell it the new rows. To go on from state alone, choose another path",
            )
        return state


def _identity(state: State, file_format: int) -> str:
    """Its digest. A number that a user's upgrade added counts as the array that a design makes."""

    def as_array(leaf: Any) -> Any:
        return narrowed(leaf) if isinstance(leaf, int | float | np.generic | np.ndarray) else leaf

    return files.fingerprint(jax.tree.map(as_array, state.identity()), file_format)


def _descends(later: State, earlier: State) -> bool | None:
    """Whether the history of `later` begins with that of `earlier`; None if it is unknown."""
    known = _lineage.evidence_digest(earlier) in (
        *_lineage.ancestors(later),
        _lineage.evidence_digest(later),
    )
    fresh = not earlier.n_evaluations and int(earlier.status) != Status.INVALID_INPUT
    return known or fresh or later.extends(earlier)


def _problem_name(f: Any) -> str | None:
    """The name of `f` if it is a built-in test problem. Other functions have no reliable name."""
    f = getattr(f, "func", f)
    ours = str(getattr(f, "__module__", "")).startswith("jaxmoo.problems") and not hasattr(
        f, "function"
    )
    return getattr(f, "name", getattr(f, "__name__", None)) if ours else None
