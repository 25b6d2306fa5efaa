"""numpy, without the spinning thread that BLAS would start for each core: our sums are tiny."""

import os

_THREAD_SETTINGS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_unset = [name for name in _THREAD_SETTINGS if name not in os.environ]
os.environ.update(dict.fromkeys(_unset, "1"))
try:
    import numpy as np
finally:
    for _name in _unset:
        del os.environ[_name]

__all__ = ["np"]
