"""Share work out among cores, devices and processes."""

import concurrent.futures
import os
import queue
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxmoo._core import exact
from jaxmoo._core.checks import in_brief
from jaxmoo._core.settings import as_list


def as_workers(devices: Sequence[Any] | None) -> list[Any]:
    """A device for each program that should run at a time."""
    found = jax.local_devices() if devices is None else as_list(devices, "devices")
    if not found or not all(isinstance(device, jax.Device) for device in found):
        raise TypeError(f"devices must be some of jax.local_devices(), not {in_brief(devices)}.")
    if found[0].platform == "cpu" and len(found) == 1 and jax.process_count() == 1:
        return found * _cores()  # one CPU device runs as many programs at once as it is given
    return found


def work_through(
    jobs: list[Any], work: Callable[[Any, Any], Any], workers: list[Any], done: Callable[..., None]
) -> None:
    """Call `work(job, device)` as devices become free, and `done(job, outcome)` in this thread."""
    free: queue.SimpleQueue = queue.SimpleQueue()
    for device in workers:
        free.put(device)
    x64 = exact.float_type() == np.float64

    def on_a_free_device(job: Any) -> tuple[Any, Any]:
        device = free.get()
        try:
            with jax.enable_x64(x64):  # a thread does not inherit it
                return job, work(job, device)
        finally:
            free.put(device)

    pool = concurrent.futures.ThreadPoolExecutor(len(workers))
    try:
        futures = (pool.submit(on_a_free_device, job) for job in jobs)
        for future in concurrent.futures.as_completed(futures):
            done(*future.result())
    finally:
        pool.shutdown(cancel_futures=True)


def own_rows(n_rows: int) -> np.ndarray:
    """This process's share of the rows, which are dealt out in turn."""
    return np.arange(jax.process_index(), n_rows, jax.process_count())


def gathered(rows: np.ndarray) -> np.ndarray:
    """The rows, each as the process that owns it has it."""
    count = jax.process_count()
    if count == 1 or not rows.size:
        return rows
    from jax.experimental import multihost_utils

    mine = np.resize(rows[own_rows(len(rows))], (-(-len(rows) // count), *rows.shape[1:]))
    shares = np.asarray(multihost_utils.process_allgather(mine))
    return shares.swapaxes(0, 1).reshape(-1, *rows.shape[1:])[: len(rows)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
