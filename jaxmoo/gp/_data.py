"""Read and scale the data of a fit, and the settings that go with their columns."""

from collections.abc import Mapping

import numpy as np

from jaxmoo._inputs.checks import as_positive, one_per, require
from jaxmoo._inputs.labels import row_labels
from jaxmoo._inputs.points import as_mask
from jaxmoo._inputs.tables import as_samples, as_table, column_names, like_columns, like_rows
from jaxmoo._precision.padding import bucket_size, pad_to
from jaxmoo._tracing.arrays import Array, ArrayLike, in_common, is_traced, namespace
from jaxmoo.gp._kernels import Kernel
from jaxmoo.gp._model import MOST_ROWS
from jaxmoo.gp.scaling import Scaling, to_unit_range, to_unit_spread

_MOST_DIFFERENCES = 2**29  # N^2 D squared differences are held, and a factor of N^2 for each output


def scaled_data(
    x: ArrayLike, y: ArrayLike, kernel: Kernel, mask: ArrayLike | None
) -> tuple[tuple[Scaling, Array], ...]:
    """`(scaling, scaled values)` for x and for y, checked, and padded if they are concrete."""
    mask, (x, y) = like_rows(mask, x, "mask"), as_samples(x=x, y=y)
    if len(x) > MOST_ROWS or len(x) * max(x.size, y.size // 4) > _MOST_DIFFERENCES:
        raise ValueError(
            f"x and y have shapes {x.shape} and {y.shape}, and the limits are N <= {MOST_ROWS:,}, "
            "N^2 D <= 2^29 and N^2 M <= 2^31. Fit to a subset."
        )
    real = as_mask(mask, (len(x),))
    require((abs(x) < np.inf) | ~real[:, None], x, "x", "finite")
    require((abs(y) != np.inf) | ~real[:, None], y, "y", "finite, or NaN if it is missing")
    x, y = (namespace(values, real).where(real[:, None], values, np.nan) for values in (x, y))
    inputs, outputs = to_unit_range(x, shift=kernel.stationary), to_unit_spread(y)
    x, y = in_common(namespace(x).where(real[:, None], inputs.apply(x), 0), outputs.apply(y))
    if not is_traced(x, y):
        size = bucket_size(len(x), fine_from=64)
        x, y = pad_to(x, size), np.pad(y, ((0, size - len(y)), (0, 0)), constant_values=np.nan)
    return (inputs, x), (outputs, y)


def scaled_noise(
    noise: ArrayLike, x: ArrayLike, y: ArrayLike, outputs: Scaling, scaled_y: Array
) -> tuple[Array | None, Array | None]:
    """The known noise as (M,) values for the outputs, or else as padded (N, M) errors."""
    if noise is None:
        return None, None
    n, m = len(as_table(y, "y")), len(outputs.unit)
    by_row = like_rows(noise, y if row_labels(x) is None else x, "noise")
    is_vector = not isinstance(by_row, Mapping) and as_table(by_row, "noise").shape == (n,)
    table = as_table(
        by_row if is_vector and n != m else in_column_order(by_row, y, "noise"), "noise"
    )
    if table.shape in ((), (m,)):
        if is_traced(table) or not table.ndim or not np.isnan(table).any():
            return scaled_setting(table, outputs.unit, "noise", or_zero=True), None
        table = np.broadcast_to(table, (n, m))
    if table.shape not in ((n,), (n, 1), (n, m)):
        raise ValueError(
            f"noise must be one number, or have shape ({m},), ({n},) or ({n}, {m}), not "
            f"{table.shape}."
        )
    require(~((table < 0) | (table == np.inf)), table, "noise", "finite and at least 0")
    table, unit = in_common(table.reshape(n, -1), outputs.unit)
    padding = ((0, len(scaled_y) - n), (0, 0))
    errors = namespace(table, unit).pad(table / unit[None], padding, constant_values=np.nan)
    xp = namespace(errors, scaled_y)
    # With every error known there is no noise left to learn.
    all_known = xp is np and not (np.isnan(errors) & ~np.isnan(scaled_y)).any()
    return 0 * unit if all_known else None, errors


def in_column_order(setting: ArrayLike, table: ArrayLike, name: str) -> ArrayLike:
    """A labelled setting in the order of the table's columns, if those have names."""
    return like_columns(setting, table, name) if column_names(table) else setting


def scaled_setting(value: ArrayLike, unit: Array, name: str, *, or_zero: bool = False) -> Array:
    """A checked setting for each output, divided by `unit`."""
    array = one_per(as_positive(value, name, or_zero=or_zero), len(unit), name, "output")
    array, unit = in_common(array, unit)
    return array / unit
