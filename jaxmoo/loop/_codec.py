"""Trees as JSON and arrays. Decoding builds only jaxmoo's own classes, and calls nothing else.

A class is stored as "package.Name" with its fields by name, so those names are part of the format.
A field that is None by default is left out while it is None, so a file from before it existed, and
the fingerprint in a checkpoint, stay valid.
"""

import collections
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._core.names import Numbered
from jaxmoo._core.pytree import callable_pytree
from jaxmoo.loop._protocol import Status

_SEQUENCES: dict[str, type] = {"list": list, "tuple": tuple, "numbered": Numbered}
_HOMES: dict[str, type] = {"jax": jax.Array, "numpy": np.ndarray, "scalar": np.generic}
_MAPPINGS: dict[str, type] = {"dict": dict, "ordered": collections.OrderedDict}


class MissingPartError(ValueError):
    """The file needs something of the user's that was not passed again."""


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON for `value`. Its arrays are appended to `arrays`, and referred to by position."""

    def each(values: Any) -> list[Any]:
        return [encode(one, arrays) for one in values]

    if isinstance(value, Status):
        return {"status": value.name}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        data, impl = jax.random.key_data(value), jax.random.key_impl(value)
        return {"key": encode(data, arrays), "impl": str(impl)}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": each(value.ravel()), "shape": value.shape}
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        arrays.append(np.asarray(value))
        home = next(name for name, kind in _HOMES.items() if isinstance(value, kind))
        return {"array": len(arrays) - 1, "home": home, "dtype": value.dtype.name}
    for tag, kind in _SEQUENCES.items():
        if type(value) is kind:
            return {tag: each(value)}
    for tag, kind in _MAPPINGS.items():
        if isinstance(value, dict) and type(value) is kind:
            return {tag: [each(item) for item in value.items()]}
    if _classes().get(_name(type(value))) is type(value):
        names = [name for name in _fields(type(value)) if not _is_unset(value, name)]
        fields = {name: encode(getattr(value, name), arrays) for name in names}
        return {"class": _name(type(value)), "fields": fields}
    if callable(value) or not jax.tree_util.all_leaves([value]):
        leaves = [] if jax.tree_util.all_leaves([value]) else jax.tree.leaves(value)
        return {"foreign": each(leaves), "function": callable(value)}
    raise TypeError(
        f"value holds a {type(value).__name__}, which cannot be saved: a file takes jaxmoo's own "
        "objects, numbers, strings and arrays, in lists and dicts."
    )


def decode(
    data: Any,
    arrays: Callable[[int], np.ndarray],
    like: Any,
    functions: Mapping[str, Any],
    field: str = "",
) -> Any:
    """Undo `encode`. The user's functions and classes come from `functions`, or from `like`."""

    def part(data: Any, like: Any = None, field: str = field) -> Any:
        return decode(data, arrays, like, functions, field)

    if not isinstance(data, dict):
        return data
    tag, content = next(iter(data.items()))
    if tag in _SEQUENCES:
        matches = isinstance(like, list | tuple) and len(like) == len(content)
        return _SEQUENCES[tag](map(part, content, like if matches else itertools.repeat(None)))
    if tag in _MAPPINGS:
        known = like if isinstance(like, Mapping) else {}
        items = ((part(key), value) for key, value in content)
        return _MAPPINGS[tag]((key, part(value, known.get(key))) for key, value in items)
    if tag == "class":
        fields = {
            name: part(value, getattr(like, name, None), name)
            for name, value in data["fields"].items()
        }
        return _classes()[content](**fields)
    if tag == "foreign":
        name = field.removesuffix("_one")  # a genome holds `sample=` as `sample_one`
        return _foreign(list(map(part, content)), data["function"], like, functions, name)
    if tag == "status":
        return Status[content]
    if tag == "key":
        return jax.random.wrap_key_data(part(content), impl=data["impl"])
    if tag == "objects":
        return np.fromiter(map(part, content), object).reshape(data["shape"])
    return _at_home(arrays(data["array"]), data["dtype"], data["home"])


def _at_home(array: np.ndarray, dtype: str, home: str) -> Any:
    array = array.view(jnp.dtype(dtype)) if array.dtype.kind == "V" else array
    if home != "jax":
        return array if home == "numpy" else array[()]
    if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        raise MissingPartError("It was saved with x64 on. Set jax_enable_x64, to lose no digit.")
    return jax.device_put(array)


def _foreign(
    leaves: list[Any], is_function: bool, like: Any, functions: Mapping[str, Any], name: str
) -> Any:
    if is_function and name in functions:
        return callable_pytree(functions[name], name)
    if like is None:
        cure = f"Pass it again as {name}=, or pass" if is_function else "Pass"
        raise MissingPartError(
            f"Its {name or 'content'} is your own code, which a file does not hold. "
            f"{cure} like=, a value with the same structure."
        )
    is_plain = jax.tree_util.all_leaves([like])
    return like if is_plain else jax.tree.unflatten(jax.tree.structure(like), leaves)


def _is_unset(value: Any, field: str) -> bool:
    return getattr(value, field) is None and getattr(type(value), field, ...) is None


def _name(kind: type) -> str:
    return ".".join([*kind.__module__.split(".")[1:2], kind.__name__])


def _fields(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.name != "_class"]
    return list(getattr(kind, "_fields", ()))


@functools.cache
def _classes() -> dict[str, type]:
    """jaxmoo's dataclasses and named tuples, all of which are loaded along with the package."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("jaxmoo.")]
    defined = [
        kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and kind.__module__ == module.__name__
    ]
    return {_name(kind): kind for kind in defined if _fields(kind)}
