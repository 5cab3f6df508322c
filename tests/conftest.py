"""Strict promotion, seeded property tests, and fixtures that several folders share."""

import contextlib
import gc
import os
import tempfile
from pathlib import Path

import hypothesis
import jax
import matplotlib
import pytest

from tests import compilation, scheduling
from tests.platforms import accelerator_kernels

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
matplotlib.use("agg")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    if "JAXMOO_TEST_CACHE" not in os.environ:  # workers inherit it
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAXMOO_TEST_CACHE"] = folder.name
    compilation.configure(os.environ["JAXMOO_TEST_CACHE"])


def pytest_xdist_make_scheduler(config, log):
    whole_suite = config.args_source is pytest.Config.ArgsSource.TESTPATHS
    return scheduling.ByFolder(config, log) if whole_suite else None


def pytest_collection_modifyitems(items):
    items.sort(key=scheduling.place)
    for item in items:
        if item.get_closest_marker("slow") and not compilation.AS_USERS:
            item.add_marker(pytest.mark.skip("it is slow; nox runs it"))


def pytest_sessionfinish():
    gc.collect()
    gc.freeze()  # pytest would search the surviving objects several times more


@pytest.fixture
def public_data():
    if "JAXMOO_TEST_DATA" not in os.environ:
        pytest.skip("JAXMOO_TEST_DATA does not name the folder of public data sets")
    return Path(os.environ["JAXMOO_TEST_DATA"])


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["cpu", "accelerator"])
def each_platform(request):
    with accelerator_kernels() if request.param == "accelerator" else contextlib.nullcontext():
        yield


@pytest.fixture
def compilations():
    """A list that grows by one with each compilation."""
    events = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(duration)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(autouse=True)
def _optimized_if_marked(request):
    marked = request.node.get_closest_marker("optimized")
    with compilation.optimized() if marked else contextlib.nullcontext():
        yield


@pytest.fixture(autouse=True, scope="module")
def _bounded_memory():
    yield
    compilation.free_programs()
