"""Says in a refusal which part of the input it is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from motiond.models.errors import MotionError


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except MotionError as error:
        raise MotionError(error.code, f"{place}: {error}") from None
