"""jaxmoo inside other libraries. Each is imported only when its part is first used."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxmoo.interop._optuna import OptunaSampler

__all__ = ["OptunaSampler"]


def __getattr__(name: str) -> Any:
    if name != "OptunaSampler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jaxmoo.interop._optuna import OptunaSampler

    return OptunaSampler
