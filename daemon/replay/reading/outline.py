"""A plan that was too large to log, as far as its digest tells."""

from contextlib import suppress
from typing import NamedTuple

from motiond.daemon.runlog.plans import digest_samples, stored_approach
from motiond.daemon.runlog.records import PlanDigest, PlanRecord
from motiond.models.arrays import Floats
from motiond.models.splice import Approach


class Outline(NamedTuple):
    """What is known of a plan that was logged as a digest."""

    duration: float
    sha256: str
    times: Floats  # (m,)
    joints: Floats  # (m, n), at those times
    approach: Approach

    @classmethod
    def of(cls, record: PlanRecord, digest: PlanDigest) -> "Outline | None":
        """None if the digest is damaged."""
        with suppress(ValueError):
            return cls(
                digest.duration, digest.sha256, *digest_samples(digest, len(record.end)), stored_approach(record)
            )
        return None
