"""Save and load: one NumPy archive that holds JSON and arrays, and no pickle."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxmoo._core.checks import in_brief, is_traced
from jaxmoo.loop._codec import MissingPartError, decode, encode

FORMAT = 2

PathLike = str | os.PathLike[str]


def save(path: PathLike, value: Any) -> None:
    """Save a state, a result, a fitted model, or lists and dicts of them.

    The write is atomic: whatever happens, `path` holds either its old content or all of the new.
    Your own functions are left out, and are passed to `load` again.
    """
    if is_traced(value):
        raise TypeError("A traced value cannot be saved. Return it from the jitted function first.")
    arrays: list[np.ndarray] = []
    header = json.dumps({"format": FORMAT, "value": encode(value, arrays)})
    target = as_path(path, "path").resolve()
    partial = target.with_name(f"{target.name}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, *arrays, jaxmoo=np.frombuffer(header.encode(), np.uint8))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(path: PathLike, *, like: Any = None, **functions: Callable[..., Any]) -> Any:
    """Load what `save` wrote. No code from the file is run.

    Args:
        path: The file.
        like: A value of the same structure, such as a new state of the same design. Your own
            functions and genome classes are taken from it.
        **functions: Or give them by name: `scalarize=`, or a genome's `sample=` and `vary=`.
    """
    with as_path(path, "path").open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(archive["jaxmoo"].tobytes())
            if header["format"] > FORMAT:
                raise MissingPartError(
                    f"It has format {header['format']}, and this jaxmoo reads up to {FORMAT}. "
                    "Upgrade jaxmoo."
                )
            if archive.zip.testzip() is not None:  # type: ignore[union-attr]
                raise zipfile.BadZipFile("a checksum is wrong")
            return decode(header["value"], lambda i: archive[f"arr_{i}"], like, functions)
        except MissingPartError as error:
            raise ValueError(f"Cannot load {path}. {error}") from None
        except Exception as error:  # damage can surface as almost any kind of error
            raise ValueError(f"{path} is damaged, or was not written by jaxmoo.save.") from error


def resume(path: PathLike, fresh: Any, identity: Callable[[Any], Any]) -> Any:
    """What a checkpoint holds, or `fresh` if there is none. One from another run is refused."""
    if not Path(path).exists():
        return fresh
    found = load(path, like=fresh)
    same_kind = type(found) is type(fresh)
    if not same_kind or fingerprint(identity(found)) != fingerprint(identity(fresh)):
        raise ValueError(
            f"{path} is the checkpoint of another design or key, and was left as it is. "
            "Choose another path, or delete it."
        )
    return found


def fingerprint(value: Any) -> str:
    """A digest of all that `save` would write, wherever the arrays live."""
    arrays: list[np.ndarray] = []
    text = json.dumps(encode(value, arrays))
    for home in ("numpy", "scalar"):
        text = text.replace(f'"home": "{home}"', '"home": "jax"')
    content = [text.encode(), *(array.tobytes() for array in arrays)]
    return hashlib.sha256(b"".join(content)).hexdigest()


def as_path(path: PathLike, name: str) -> Path:
    """The checked name of a file."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be the name of a file, not {in_brief(path)}.")
    return Path(path)
