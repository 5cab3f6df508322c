import os

from tests import compilation

if os.environ.get("JAXMOO_SMOKE") == "1":  # before any script starts JAX
    compilation.configure(os.environ.get("JAXMOO_TEST_CACHE"))
