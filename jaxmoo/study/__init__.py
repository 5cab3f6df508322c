"""Many runs of a design, and statistics that compare algorithms."""

from jaxmoo.study._chunks import noise_key
from jaxmoo.study._compare import compare
from jaxmoo.study._run import run

__all__ = ["compare", "noise_key", "run"]
