"""Track the saved states that a state descends from, so that no checkpoint is wrongly overwritten.

Evolution and identification keep survivors and sums, not their history, so two states do not show
whether one continues the other. Each state therefore carries digests of its saved ancestors, as an
attribute and in its file. They are not pytree leaves, which depend on the evaluations alone. If a
JAX transformation drops them, the checkpoint is refused.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from jaxmoo._tracing.tags import Record
from jaxmoo.loop._codec import encode
from jaxmoo.loop._protocol import State
from jaxmoo.space import Anchors

S = TypeVar("S")

_MOST_ANCESTORS = 256


def ancestors(state: State) -> tuple[str, ...]:
    """The digests of its saved ancestors, the oldest first."""
    return vars(state).get("_ancestors", ())


def set_ancestors(state: S, digests: Iterable[str]) -> S:
    """Store the digests on `state`, without repeats, and return it."""
    newest_first = list(dict.fromkeys(reversed(list(digests))))
    vars(state)["_ancestors"] = tuple(reversed(newest_first[:_MOST_ANCESTORS]))
    return state


def inherit(parent: State, child: S) -> S:
    """Give `child` the ancestors of `parent`, and return it."""
    vars(child)["_ancestors"] = ancestors(parent)
    return child


def evidence_digest(state: State) -> str:
    """A short digest of the evaluations in a concrete state."""
    return fingerprint(state.evidence())[:16]


def fingerprint(value: Any, prepare: Callable[[Any], Any] | None = None) -> str:
    """A digest of all that `save` would write. It is the same for NumPy and JAX arrays."""
    arrays: list[np.ndarray] = []

    def essential(part: Any) -> Any:
        # Anchors are found by arithmetic that another machine may round differently.
        if isinstance(part, Anchors) or (isinstance(part, Record) and part.tag == "space.Anchors"):
            return None
        return part if prepare is None else prepare(part)

    text = json.dumps(encode(value, arrays, essential))
    for home in ("numpy", "scalar"):
        text = text.replace(f'"home": "{home}"', '"home": "jax"')
    content = hashlib.sha256(text.encode())
    for array in arrays:
        content.update(array.ravel().view(np.uint8).data)
    return content.hexdigest()
