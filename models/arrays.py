"""The array type of the project, and the check that every public function runs on its input."""

from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motiond.models.errors import ErrorCode, MotionError

Floats = NDArray[np.float64]

_FLOAT = np.dtype(np.float64)


def has_float_strides(values: object, strides: tuple[int, ...]) -> TypeGuard[Floats]:
    """Whether a kernel can read `values` as they are: (8,) is a plain vector, and (32, 8) the rows of a pose."""
    return type(values) is np.ndarray and values.dtype is _FLOAT and values.strides == strides


def all_true(flags: NDArray[np.bool_]) -> bool:
    """`flags.all()`, in a fraction of its time on a few joints."""
    return int(np.count_nonzero(flags)) == flags.size


def joined(*tables: NDArray[np.void]) -> NDArray[np.void]:
    """A new table of the records of 1-D tables. NumPy would take far longer, as it copies them field by field."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)


def subdivided(knots: Floats, parts: Floats) -> Floats:
    """(m,) knots with each interval cut evenly into its (m - 1,) `parts`, rounded up and at least one."""
    counts = np.append(0, np.ceil(parts).clip(1).cumsum())
    finer: Floats = np.interp(np.arange(counts[-1] + 1), counts, knots)
    return finer


def arc_lengths(points: Floats) -> Floats:
    """(m,) along the polyline through (m, d) points, from the first to each."""
    steps, lengths = points[1:] - points[:-1], np.zeros(len(points))
    np.sqrt(np.einsum("ij,ij->i", steps, steps)).cumsum(out=lengths[1:])
    return lengths


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Return `values` as a C-ordered float array, the one layout that kernels are compiled for."""
    try:
        array = np.asarray(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise MotionError(ErrorCode.INVALID_REQUEST, f"{name} must be a regular array of numbers") from None
    return array if array.flags.carray else array.copy()


def as_finite(values: ArrayLike, name: str) -> Floats:
    """Like `as_floats`, and refuse NaN and infinity."""
    array = as_floats(values, name)
    finite = np.isfinite(array)
    if not all_true(finite):
        place = np.argwhere(~finite)[0].tolist() or ""
        raise MotionError(ErrorCode.NOT_FINITE, f"{name}{place} is {array[~finite][0]}; give a finite number")
    return array
