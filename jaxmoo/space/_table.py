"""A finite list of candidates, and the descriptors by which a search tells them apart."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxmoo._inputs.checks import as_numbers, in_brief
from jaxmoo._inputs.labels import are_positions, row_labels
from jaxmoo._inputs.tables import column_names, in_order
from jaxmoo._numerics.maths import matmul
from jaxmoo._precision import bits, exact
from jaxmoo._tracing.arrays import Array, is_traced, namespace
from jaxmoo._tracing.pytree import pytree, static
from jaxmoo._tracing.tags import saved_as

_MOST_ROWS = 100_000
_MOST_COLUMNS = 1024
_MOST_ONE_HOT = 16
_HEAVY_TAIL = 100  # a ratio of the largest value to the least, past which logarithms may do better


@saved_as("space.Labels")
@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    """The distinct values of a column of text. Each compiled call compares them, so by digest."""

    values: tuple[Any, ...]

    @functools.cached_property
    def array(self) -> np.ndarray:
        """The values, as objects."""
        return np.fromiter(self.values, object, len(self.values))

    @functools.cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(repr(self.values).encode()).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labels) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return f"Labels{in_brief(self.values)}"


@pytree(tag="space.Table")
class Table:
    """N candidates. The first column is the key, which names them."""

    names: tuple[str, ...] = static()
    labels: tuple[Labels | None, ...] = static()  # for each column of text
    columns: tuple[Array, ...]  # (N,) integers, booleans or indices of labels; (N, 2) float words
    features: Array  # (N, F) from 0 to 1

    def __len__(self) -> int:
        return self.features.shape[-2]

    @property
    def is_counted(self) -> bool:
        """Whether its rows are named only by a count."""
        return self.labels[0] is None and self.names[0].rstrip("_") == "row"

    def at(self, rows: Array) -> list[Array]:
        """Each column in these rows. Under tracing, text stays as indices."""
        xp, runs, found = namespace(self, rows), self.features.shape[:-2], []
        for column, labels in zip(self.columns, self.labels, strict=True):
            tail = column.shape[len(runs) + 1 :]
            index = xp.asarray(rows).reshape(*runs, -1, *[1] * len(tail))
            values = xp.take_along_axis(xp.asarray(column), index, len(runs))
            values = values.reshape((*np.shape(rows), *tail))
            if tail:
                values = bits.unpack(values)
            elif xp is np and values.dtype != bool:
                values = values.astype(int) if labels is None else labels.array[values]
            found.append(values)
        return found

    def find(self, keys: Any, rows: Array | None, label: str, name: str) -> Array:
        """The row of each key; -1 if it is unknown and traced, or left out by the mask `rows`."""
        if isinstance(keys, jax.Array) and self.labels[0] is not None:
            return keys
        if is_traced(self, keys):
            known = self.at(np.arange(len(self)))[0]
            matches = jnp.asarray(keys, known.dtype)[:, None] == known[None]
            return jnp.where(matches.any(axis=1), matches.argmax(axis=1), -1)
        keys = _entries(keys)
        found = np.array([self._rows.get(k, -1) if isinstance(k, Hashable) else -1 for k in keys])
        unknown = (found < 0) & (True if rows is None else False if is_traced(rows) else rows)
        if unknown.any():
            row = unknown.argmax()
            raise ValueError(
                f"Row {row} of {name} has {label} = {keys[row]!r}, which is no row of the table."
            )
        return found

    def nearest(self, targets: jax.Array, excluded: jax.Array) -> jax.Array:
        """The row nearest to each of (B, F) features, other than its (B, 2) `excluded` rows."""
        features, rows = jnp.asarray(self.features), jnp.arange(len(self), dtype=excluded.dtype)
        halves = jnp.square(features).sum(axis=1) / 2

        def one(pair: tuple[jax.Array, jax.Array]) -> jax.Array:
            target, (first, second) = pair
            distances = halves - matmul(features, target)
            return jnp.where((rows == first) | (rows == second), jnp.inf, distances).argmin()

        return lax.map(one, (targets, excluded), batch_size=max(2**22 // len(self), 1))

    @functools.cached_property
    def _rows(self) -> dict[Any, int]:
        return {key: i for i, key in enumerate(self.at(np.arange(len(self)))[0].tolist())}


def as_candidates(frame: Any) -> Table:
    """A table from a data frame or a dict of columns."""
    if not (names := column_names(frame)) or isinstance(frame, list | tuple):
        raise TypeError(f"frame must be a data frame or a dict of columns, not {in_brief(frame)}.")
    if len(set(map(str, names))) < len(names) or len(names) > _MOST_COLUMNS:
        raise ValueError(f"frame must have up to {_MOST_COLUMNS:,} columns, with distinct names.")
    given = dict(zip(map(str, names), in_order(frame, names, "frame"), strict=True))
    sizes = {len(column) for column in given.values()}
    if len(sizes) > 1 or not 0 < (n := max(sizes)) <= _MOST_ROWS:
        raise ValueError(
            f"frame has {' and '.join(f'{size:,}' for size in sorted(sizes))} rows, but must have "
            f"one number of them, from 1 to {_MOST_ROWS:,}."
        )
    columns = {name: _as_column(values, name) for name, values in given.items()}
    key, keys = _key_of(frame, columns, n)
    columns.pop(key, None)
    features = [_features(*column) for column in columns.values()]
    if n > 1 and not sum(part.shape[1] for part in features):
        raise ValueError(
            "frame has no column that describes its rows: each is constant, or only names them. "
            "Add descriptors, or use space.categorical."
        )
    values, labels = zip(keys, *columns.values(), strict=True)
    stored = tuple(bits.pack(one.copy()) if one.dtype.kind == "f" else one for one in values)
    joined = np.hstack([np.zeros((n, int(n == 1))), *features]).astype(exact.float_type())
    return Table((key, *columns), labels, stored, joined)


_Column = tuple[np.ndarray, Labels | None]


def _as_column(values: Any, name: str) -> _Column:
    """Numbers in a type that compiled code holds, or else the indices of labels."""
    try:
        numbers = np.array(as_numbers(values, name))
    except (TypeError, ValueError):
        return _as_text(values, name)
    if numbers.ndim != 1 or (numbers.dtype.kind in "iu" and np.abs(numbers).max() > 2**53):
        return _as_text(values, name)
    if numbers.dtype.kind in "iu" and np.abs(numbers).max() >= 2**31:
        numbers = numbers.astype(float)
    return numbers.astype({"b": bool, "f": float}.get(numbers.dtype.kind, np.int32)), None


def _as_text(values: Any, name: str) -> _Column:
    entries = _entries(values)
    if not all(isinstance(entry, Hashable) for entry in entries):
        raise TypeError(f"The column {name} of frame must hold one number or text in each row.")
    # Names keep their positions. Other text is sorted, so that like tables share compiled code.
    labels = list(dict.fromkeys(entries))
    labels = labels if len(labels) == len(entries) else sorted(labels, key=str)
    indices = {label: i for i, label in enumerate(labels)}
    return np.array([indices[entry] for entry in entries], np.int32), Labels(tuple(labels))


def _entries(values: Any) -> list[Any]:
    """Python objects, with None for whatever is missing."""
    entries = values.tolist() if hasattr(values, "tolist") else list(values)
    entries = [entry.item() if isinstance(entry, np.generic) else entry for entry in entries]
    return [None if type(e).__name__ == "NAType" or e != e else e for e in entries]


def _key_of(frame: Any, columns: Mapping[str, _Column], n: int) -> tuple[str, _Column]:
    """The name and values of the key: the frame's own index, a column of names, or positions."""
    index = row_labels(frame)
    named = index is not None and isinstance(index.name, str) and index.name not in columns
    if not named and (index is None or index.dtype.kind in "iu"):
        for name, (codes, labels) in columns.items():
            is_id = codes.dtype.kind == "i" and re.fullmatch(r"(.*[ _])?id", name, re.IGNORECASE)
            if (labels is not None or is_id) and len(np.unique(codes)) == n:
                return name, (codes, labels)
    name = index.name if named else "row"
    while name in columns:
        name += "_"
    if index is None or are_positions(index):
        return name, (np.arange(n, dtype=np.int32), None)
    if not index.is_unique:
        raise ValueError("The index of frame must name each row once. Use reset_index(drop=True).")
    if index.nlevels > 1:
        return name, _as_text([" / ".join(map(str, parts)) for parts in index], name)
    keys = _as_column(index, name)
    return name, _as_text(index, name) if keys[0].dtype.kind == "f" else keys


def _features(values: np.ndarray, labels: Labels | None) -> np.ndarray:
    """What a model sees of one column. Two ends of a range, or two labels, lie about 1 apart."""
    if labels is None:
        return _scaled(values.astype(float))
    count = len(labels.values)
    if count == 1 or count == len(values) > 2:  # it says nothing about any other row
        return np.zeros((len(values), 0))
    if count <= _MOST_ONE_HOT:
        return np.eye(count)[values] / 2**0.5
    digests = (hashlib.sha256(repr(label).encode()).digest() for label in labels.values)
    codes = np.frombuffer(b"".join(digests), np.uint8).reshape(count, -1)[:, :_MOST_ONE_HOT] % 2
    return codes[values] * (2 / _MOST_ONE_HOT) ** 0.5


def _scaled(values: np.ndarray) -> np.ndarray:
    """(N, 1) from 0 to 1, with the median in any gap; (N, 0) if the values are all the same."""
    known = values[np.isfinite(values)]
    if not len(known) or (low := known.min()) == (high := known.max()):
        return np.zeros((len(values), 0))
    median = np.sort(known)[len(known) // 2]
    values = np.where(np.isfinite(values), values, median)
    if 0 < _HEAVY_TAIL * low < high and median < (low**0.5 * high**0.5 * high / 2) ** 0.5:
        # Rounded, so that a checkpoint still matches on a machine whose logarithm differs a little.
        return np.round(np.log(values / low) / np.log(high / low), 6)[:, None]
    return ((values / 2 - low / 2) / (high / 2 - low / 2))[:, None]
