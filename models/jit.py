"""The decorator of every Numba kernel, and the cache that spares later processes the compiler."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _source_key() -> str:
    """Numba watches a kernel's own file but not its callees', so the cache is keyed on all files with kernels."""
    root = Path(__file__).parents[1]
    files = sorted(file for folder in ("models", "planners") for file in (root / folder).rglob("*.py"))
    sources = (file.read_bytes() for file in files)
    return hashlib.sha256(b"".join(text for text in sources if b"motiond.models.jit" in text)).hexdigest()[:16]


CACHE_DIRECTORY = Path(os.environ.get("MOTIOND_CACHE_DIR") or Path.home() / ".cache/motiond") / _source_key()
os.environ["NUMBA_CACHE_DIR"] = str(CACHE_DIRECTORY)
numba.core.config.reload_config()  # Numba read its environment on import

# Full fastmath would make isfinite(nan) true.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls."""
    return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))


def subkernel(function: _Function) -> _Function:
    """Compile a function that only kernels call; it gets no Python entry point, which compiles faster."""
    return cast(_Function, numba.extending.register_jitable(**_OPTIONS)(function))
