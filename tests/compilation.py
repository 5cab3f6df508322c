"""Keep the tests quick. Most of their time would go to compiling programs that run only once.

With `JAXMOO_TEST_AS_USERS=1`, as under `nox`, everything is compiled just as it is for users.
"""

import contextlib
import gc
import os

import jax
import jaxlib

AS_USERS = os.environ.get("JAXMOO_TEST_AS_USERS") == "1"
_UNOPTIMIZED = "jax_disable_most_optimizations"
_MOST_PROGRAMS = 300  # each maps memory, and Linux allows a process 65,530 maps

# Part of the key of every compiled program, so that a change of it needs no clearing of caches.
_variant = jax.make_user_context(())
_compiled = []


def configure(folder):
    """Set up a process. It shares what it compiles with its children, and through `folder`."""
    jax.monitoring.register_event_duration_secs_listener(_count)
    if AS_USERS:
        return
    use_quick_code_generator()
    # Workers inherit this. The threads of a small factorisation spin while they wait for a core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    settings = {
        _UNOPTIMIZED: True,
        "jax_traceback_in_locations_limit": 0,
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0.02,
    }
    for name, value in settings.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    gc.set_threshold(100_000, 50, 100)  # tracing makes many objects that live long


def use_quick_code_generator():
    """XLA's other one takes half the time. An XLA that lacks the flag would abort."""
    flags = os.environ.get("XLA_FLAGS", "")
    if jaxlib.__version__.startswith("0.10.") and "fusion_emitters" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_cpu_use_fusion_emitters=false".strip()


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
    """Drop the compiled programs, if there are many. Those on disk come back quickly."""
    if len(_compiled) > _MOST_PROGRAMS:
        _compiled.clear()
        jax.clear_caches()
        gc.collect()


def _count(event, duration, **_):
    if event.endswith("backend_compile_duration"):
        _compiled.append(duration)
