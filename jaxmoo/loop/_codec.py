"""Encode pytrees as JSON and arrays. Decoding builds tagged classes, and runs no other code."""

import collections
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmoo._inputs.names import Numbered, listing
from jaxmoo._tracing import tags
from jaxmoo._tracing.arrays import is_key
from jaxmoo._tracing.pytree import Typed, callable_pytree
from jaxmoo._tracing.tags import Fields, Record, Tag
from jaxmoo.loop._status import Status

_SEQUENCES: dict[str, type] = {"list": list, "tuple": tuple, "numbered": Numbered, "typed": Typed}
_ARRAY_TYPES: dict[str, type] = {"jax": jax.Array, "numpy": np.ndarray, "scalar": np.generic}
_MAPPINGS: dict[str, type] = {"dict": dict, "ordered": collections.OrderedDict}
_ARGUMENTS = {"sample_one": "sample", "vary_one": "vary"}  # field -> argument of `load`
_GENOMES = ("genomes", "points", "front_x", "x")  # data, even if callable like a network


class LoadError(ValueError):
    """The file is intact, but loading it needs a class, a function or a setting that is missing."""


class Reader(NamedTuple):
    """What decoding needs besides the JSON."""

    array: Callable[[int], np.ndarray]
    build: Callable[[Tag, Fields], Any]
    given: Mapping[str, Any] | None  # the user's functions by name; None leaves `_UserCode`


class _UserCode(NamedTuple):
    """A user's function or untagged class in a file, which holds only its leaves."""

    leaves: list[Any]
    is_function: bool


def encode(
    value: Any, arrays: list[np.ndarray], prepare: Callable[[Any], Any] | None = None
) -> Any:
    """JSON for `value`. Its arrays are appended to `arrays`, and referred to by position."""
    value = value if prepare is None else prepare(value)

    def each(values: Any) -> list[Any]:
        return [encode(one, arrays, prepare) for one in values]

    if isinstance(value, Status):
        return {"status": value.name}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if is_key(value):
        data, impl = jax.random.key_data(value), jax.random.key_impl(value)
        return {"key": encode(data, arrays), "impl": str(impl)}
    if isinstance(value, np.ma.MaskedArray):
        return {"masked": each([np.ma.getdata(value), np.ma.getmaskarray(value)])}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": each(value.ravel()), "shape": value.shape}
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        arrays.append(np.asarray(value))
        home = next(name for name, kind in _ARRAY_TYPES.items() if isinstance(value, kind))
        return {"array": len(arrays) - 1, "home": home, "dtype": value.dtype.name}
    for tag, kind in _SEQUENCES.items():
        if type(value) is kind:
            return {tag: each(value)}
    for tag, kind in _MAPPINGS.items():
        if isinstance(value, dict) and type(value) is kind:
            return {tag: [each(item) for item in value.items()]}
    if isinstance(value, Record) or type(value) in tags.TAGS:
        name, version = tags.TAGS.get(type(value)) or (value.tag, 1)
        fields = value.fields if isinstance(value, Record) else tags.fields_of(value)
        found = {"class": name, "fields": dict(zip(fields, each(fields.values()), strict=True))}
        return found if version == 1 else found | {"version": version}
    if isinstance(value, _UserCode):
        return {"foreign": each(value.leaves), "function": value.is_function}
    if callable(value) or not jax.tree_util.all_leaves([value]):
        leaves = [] if jax.tree_util.all_leaves([value]) else jax.tree.leaves(value)
        return {"foreign": each(leaves), "function": callable(value)}
    raise TypeError(
        f"value holds a {type(value).__name__}, which cannot be saved: a file takes jaxmoo's own "
        "objects, classes with a tag, numbers, strings and arrays, in lists and dicts."
    )


def decode(data: Any, reader: Reader, like: Any = None, field: str = "") -> Any:
    """Undo `encode`. The user's functions and classes come from `reader.given`, or from `like`."""

    def part(data: Any, like: Any = None, field: str = field) -> Any:
        return decode(data, reader, like, field)

    if not isinstance(data, dict):
        return data
    tag, content = next(iter(data.items()))
    if tag in _SEQUENCES:
        if field == "where" and reader.given and field in reader.given:
            like, reader = (
                _functions_among(reader.given[field], len(content)),
                reader._replace(given={}),
            )
        matches = isinstance(like, list | tuple) and len(like) == len(content)
        return _SEQUENCES[tag](map(part, content, like if matches else itertools.repeat(None)))
    if tag in _MAPPINGS:
        known = like if isinstance(like, Mapping) else {}
        items = ((part(key), value) for key, value in content)
        return _MAPPINGS[tag]((key, part(value, known.get(key))) for key, value in items)
    if tag == "class":
        saved, fields = Tag(content, data.get("version", 1)), {}
        for name, value in data["fields"].items():
            # A part that wraps a function is known by the name under which the part was given.
            known_as = field if name == "function" and field else name
            fields[name] = part(value, getattr(like, _renamed(saved, name), None), known_as)
        return reader.build(saved, fields)
    if tag == "foreign":
        leaves = list(map(part, content))
        if reader.given is None:
            return _UserCode(leaves, data["function"])
        return _restore_user_code(_UserCode(leaves, data["function"]), like, reader.given, field)
    if tag == "masked":
        return _masked_with_nan(*map(part, content))
    if tag == "status":
        return Status[content]
    if tag == "key":
        return jax.random.wrap_key_data(part(content), impl=data["impl"])
    if tag == "objects":
        return np.fromiter(map(part, content), object).reshape(data["shape"])
    return _as_array_type(reader.array(data["array"]), data["dtype"], data["home"])


def construct(saved: Tag, fields: Fields) -> Any:
    """Build an object from its saved fields, upgrading them one version at a time."""
    if saved.name in tags.RETIRED:
        return Record(saved.name, fields)
    if saved.name not in tags.CLASSES:
        raise LoadError(
            f"It holds a {saved.name!r}, and no class has that tag. Import the module that defines "
            "it first, or if it is one of jaxmoo's own, upgrade jaxmoo."
        )
    kind = tags.CLASSES[saved.name]
    newest, about = tags.TAGS[kind].version, f"It holds version {saved.version} of {saved.name!r}"
    if saved.version > newest:
        raise LoadError(f"{about}, and the class is at version {newest}. Upgrade its code.")
    for tag in (Tag(saved.name, version) for version in range(saved.version, newest)):
        if tag not in tags.UPGRADES:
            raise LoadError(f"{about}. Register a loop.upgrade from version {tag.version}.")
        renamed = tags.RENAMED[tag]
        fields = tags.UPGRADES[tag]({renamed.get(name, name): fields[name] for name in fields})
    try:
        return kind(**fields)
    except TypeError as error:
        raise LoadError(
            f"{about}, whose fields ({listing(fields)}) do not fit the class. After a change of "
            "fields, raise its version and register a loop.upgrade."
        ) from error


def _functions_among(rules: Any, count: int) -> list[Any]:
    """The rules of a space that a file does not hold."""
    listed = rules if type(rules) in (list, tuple) else [rules]
    functions = [callable_pytree(rule, "where") for rule in listed if callable(rule)]
    if count and len(functions) != count:
        raise LoadError(
            f"It has {count} rules that are functions, and where= has {len(functions)}."
        )
    return functions


def _renamed(tag: Tag, name: str) -> str:
    """The current name of a field that was saved under `name`."""
    while tag in tags.RENAMED:
        name, tag = tags.RENAMED[tag].get(name, name), Tag(tag.name, tag.version + 1)
    return name


def _as_array_type(array: np.ndarray, dtype: str, home: str) -> Any:
    """The loaded array as the type that was saved: JAX, NumPy or a NumPy scalar."""
    array = array.view(jnp.dtype(dtype)) if array.dtype.kind == "V" else array
    if home != "jax":
        return array if home == "numpy" else array[()]
    if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        raise LoadError("It was saved with x64 on. Set jax_enable_x64, to lose no digit.")
    return jax.device_put(array)


def _masked_with_nan(values: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A masked array whose masked floats are NaN, for code that ignores the mask."""
    return np.ma.array(
        np.where(hidden, np.nan, values) if values.dtype.kind == "f" else values, mask=hidden
    )


def _restore_user_code(saved: _UserCode, like: Any, given: Mapping[str, Any], field: str) -> Any:
    """The function that was passed to `load`, or the saved leaves in the structure of `like`."""
    is_function = saved.is_function and field not in _GENOMES
    leaves, name = saved.leaves, _ARGUMENTS.get(field, field) if is_function else ""
    if name in given:
        return callable_pytree(given[name], name)
    about = (
        "rule"
        if name == "where"
        else name or ("genomes" if field in _GENOMES else field or "content")
    )
    like = given.get(field, given.get(about, like))
    if like is None:
        cure = f"Pass it again as {name}=, or pass" if name else "Pass"
        raise LoadError(
            f"Its {about} is your own code, which a file does not hold. "
            f"{cure} like=, a value with the same structure as the whole file, such as a new state "
            "of the same design."
        )
    if not leaves and jax.tree_util.all_leaves([like]):
        return like
    models, structure = jax.tree.flatten(like)
    shapes, offered = ([np.shape(leaf) for leaf in side] for side in (leaves, models))
    if not _are_stacks_of(shapes, offered, any_length=field == "front_x"):
        raise LoadError(
            f"Its {about} holds arrays of shapes {shapes}, but that of like has {offered}."
        )
    return jax.tree.unflatten(structure, leaves)


def _are_stacks_of(saved: list[Any], offered: list[Any], any_length: bool) -> bool:
    """Whether the saved shapes are the offered ones with the same leading axes added to each.

    With `any_length`, the first axis of the offered shapes may differ too.
    """
    if len(saved) != len(offered) or not saved:
        return saved == offered
    options = [offered, [shape[1:] for shape in offered]][: 1 + any_length]
    return any(
        saved == [saved[0][: len(saved[0]) - len(shapes[0])] + shape for shape in shapes]
        for shapes in options
    )
