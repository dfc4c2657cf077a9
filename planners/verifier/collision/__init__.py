"""Zones and self-collision, over the whole of a motion."""

from motiond.planners.verifier.collision.checker import CollisionChecker, Contact

__all__ = ["CollisionChecker", "Contact"]
