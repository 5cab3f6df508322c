"""Save and load, and what a checkpoint needs besides: a lock, notes and digests."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from jaxmoo._inputs.checks import in_brief
from jaxmoo._tracing.arrays import is_traced
from jaxmoo._tracing.tags import IN_FORMAT_2, Fields, Record, Tag
from jaxmoo.loop import _format_2, _lineage, _npz
from jaxmoo.loop._codec import LoadError, Reader, construct, decode, encode
from jaxmoo.loop._protocol import State
from jaxmoo.space import Space

FORMAT = 3

PathLike = str | os.PathLike[str]


class Saved(NamedTuple):
    """What a file holds."""

    value: Any
    format: int
    notes: dict[str, Any]  # what a checkpoint knows about its run, with stand-ins for functions


def save(path: PathLike, value: Any) -> None:
    """Save a state, a result, a fitted model, or lists and dicts of them.

    The write is atomic: whatever happens, and whoever else writes, `path` holds one whole value.
    Your own functions are left out, and are passed to `load` again.
    """
    if is_traced(value):
        raise TypeError("A traced value cannot be saved. Return it from the jitted function first.")
    write(as_path(path, "path"), value, {}, locked=False)


def load(path: PathLike, *, like: Any = None, **functions: Callable[..., Any]) -> Any:
    """Load what `save` wrote. No code from the file is run.

    Args:
        path: The file.
        like: A value of the same structure, such as a new state of the same design. Your own
            functions and genome classes are taken from it.
        **functions: Or give them by the names under which the design took them, such as
            `scalarize=`, `kernel=`, `where=`, or a genome's `sample=` and `vary=`.
    """
    return read(as_path(path, "path"), like, functions).value


def write(path: Path, value: Any, notes: dict[str, Any], *, locked: bool) -> None:
    """`save`, with notes beside the value."""
    arrays: list[np.ndarray] = []
    header = {"format": FORMAT, "value": encode(value, arrays), "notes": encode(notes, arrays)}
    if _is_one_run(value):
        _lineage.set_ancestors(value, [*_lineage.ancestors(value), _lineage.evidence_digest(value)])
        header["ancestors"] = _lineage.ancestors(value)
    _npz.write(path, header, arrays, locked=locked)


def read(path: Path, like: Any, given: Mapping[str, Any], *, notes: bool = False) -> Saved:
    """`load`, with the file's format, and if they are wanted, its notes."""
    with _opened(path) as archive:
        header = archive.header
        if header["format"] < 3:  # a first pass checks the shapes, which those did not record
            with path.open("rb") as again:
                decode(
                    header["value"],
                    Reader(_npz.NpzFile(again).array, _format_2.checked_record, None),
                )
        value = decode(header["value"], Reader(archive.array, _restored, given), like)
        if _is_one_run(value):
            _lineage.set_ancestors(
                value, header.get("ancestors") or [_lineage.evidence_digest(value)]
            )
        return Saved(value, header["format"], _notes(archive) if notes else {})


def read_records(path: Path) -> Saved:
    """The value as it was written, with a `Record` for each object. It needs none of your code."""
    with _opened(path) as archive:
        header = archive.header
        as_written = Reader(archive.array, lambda tag, fields: Record(tag.name, fields), None)
        value = decode(header["value"], as_written)
        return Saved(value, header["format"], _notes(archive))


def fingerprint(value: Any, file_format: int = FORMAT) -> str:
    """A digest of the value as a file in this format would hold it."""
    return _lineage.fingerprint(value, _in_format_2 if file_format < 3 else None)


def form_in_format_2(records: Any) -> list[tuple[tuple[int, ...], str]]:
    """The shapes and dtypes of one run's arrays, which a study's digest held in formats 1 and 2."""
    arrays = _format_2.arrays_in(records, _in_format_2)
    return [(array.shape[1:], array.dtype.name) for array in arrays]


def _in_format_2(value: Any) -> Any:
    """The value as format 2 would have written it."""
    rewrite = IN_FORMAT_2.get(value.tag if isinstance(value, Record) else type(value))
    return value if rewrite is None else rewrite(value)


def as_path(path: PathLike, name: str) -> Path:
    """The checked name of a file."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be the name of a file, not {in_brief(path)}.")
    return Path(path)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lock a checkpoint against other runs. The system frees the lock if this process dies."""
    import filelock  # slow to import

    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder of checkpoint, {path.parent}, does not exist.")
    lock = filelock.FileLock(f"{path}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(
            f"{path} is the checkpoint of a run that is under way. Wait for it to end, or choose "
            "another path."
        ) from None
    try:
        yield
    finally:
        lock.release()


def refuse(path: Path, reason: str, cure: str = "Choose another path, or delete it") -> NoReturn:
    """Raise a `ValueError` that says why the checkpoint was not used."""
    raise ValueError(f"{path} {reason}, and was left as it is. {cure}.")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[_npz.NpzFile]:
    """Open a file. Any error while it is read becomes a `ValueError` that names it."""
    with path.open("rb") as file:
        try:
            archive = _npz.NpzFile(file)
            if (found := archive.header["format"]) > FORMAT:
                raise LoadError(
                    f"It has format {found}, and this jaxmoo reads up to {FORMAT}. Upgrade jaxmoo."
                )
            yield archive
        except LoadError as error:
            raise ValueError(f"Cannot load {path}. {error}") from error.__cause__
        except Exception as error:  # damage can surface as almost any kind of error
            raise ValueError(f"{path} is damaged, or was not written by jaxmoo.save.") from error


def _notes(archive: _npz.NpzFile) -> dict[str, Any]:
    return decode(archive.header.get("notes"), Reader(archive.array, construct, None)) or {}


def _restored(tag: Tag, fields: Fields) -> Any:
    value = construct(tag, fields)
    try:
        return value.restored() if isinstance(value, State | Space) else value
    except Exception as error:  # the user's functions are at fault, not the file
        raise LoadError(f"{type(error).__name__}: {error}") from error


def _is_one_run(value: Any) -> bool:
    return isinstance(value, State) and getattr(value.status, "ndim", None) == 0
