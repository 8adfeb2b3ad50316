"""Keep linear algebra on one thread."""

from functools import cache

import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited.
from threadpoolctl import threadpool_limits


@cache
def use_one_thread() -> None:
    """Our matrices are small, and BLAS threads spin while they wait for each other.

    On a busy machine they made a fit ten times slower. The limit is the process's, and is never
    lifted: one request's end would lift it for another that is still running.
    """
    threadpool_limits(1, user_api="blas")
