"""Keep the tests quick. Most of their time would go to compiling programs that run only once.

With `JAXMOO_TEST_AS_USERS=1`, as under `nox`, everything is compiled just as it is for users.
"""

import atexit
import contextlib
import gc
import os
from pathlib import Path

import jax
import jaxlib

AS_USERS = os.environ.get("JAXMOO_TEST_AS_USERS") == "1"
_UNOPTIMIZED = "jax_disable_most_optimizations"
_QUICK_FLAGS = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
_MAPS = Path("/proc/self/maps")
_MOST_MAPS = 25_000  # each program maps memory, and Linux allows a process 65,530 maps
_MOST_PROGRAMS = 300  # off Linux, and as users compile, which takes more maps to a program

# Part of the key of every compiled program, so that a change of it needs no clearing of caches.
_variant = jax.make_user_context(())
_compiled = []


def configure(folder):
    """Set up a process. It shares what it compiles with its children, and through any `folder`."""
    jax.monitoring.register_event_duration_secs_listener(_count)
    if AS_USERS:
        return
    _use_quick_code_generator()
    # Workers inherit these. Each has one core, and further threads spin while they wait for it.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PJRT_NPROC"):
        os.environ.setdefault(name, "1")
    settings = {_UNOPTIMIZED: True, "jax_traceback_in_locations_limit": 0}
    if folder is not None:
        settings["jax_compilation_cache_dir"] = str(folder)
        settings["jax_persistent_cache_min_compile_time_secs"] = 0.02
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    gc.set_threshold(100_000, 50, 100)  # tracing makes many objects that live long
    atexit.register(gc.freeze)  # Python would search them all several times as it exits


def _use_quick_code_generator():
    """XLA's older one takes half the time, and less on a program that is not split up.

    An XLA that lacks a flag would abort.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jaxlib.__version__.startswith("0.10.") and "fusion_emitters" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {_QUICK_FLAGS}".strip()


def variant(name):
    """A context whose functions are traced and compiled apart from all others."""
    return _variant((*_variant.value, name))


@contextlib.contextmanager
def optimized():
    """Compile with LLVM's optimisations, for a test that runs longer than it compiles."""
    before = jax.config.read(_UNOPTIMIZED)
    jax.config.update(_UNOPTIMIZED, False)
    try:
        with variant("optimized"):
            yield
    finally:
        jax.config.update(_UNOPTIMIZED, before)


def free_programs():
    """Drop the compiled programs, if there are many. All functions must then be traced again."""
    if _too_many_programs():
        _compiled.clear()
        jax.clear_caches()
        gc.collect()


def _too_many_programs():
    if AS_USERS or not _MAPS.exists():
        return len(_compiled) > _MOST_PROGRAMS
    return _MAPS.read_bytes().count(b"\n") > _MOST_MAPS


def _count(event, duration, **_):
    if event.endswith("backend_compile_duration"):
        _compiled.append(duration)
