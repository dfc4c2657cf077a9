"""The check that every trajectory passes before it moves a robot. It shares no search code with the planners."""

from motiond.planners.verifier.margins import Binding, Margins
from motiond.planners.verifier.polyline import verify_polyline
from motiond.planners.verifier.trajectory import verify

__all__ = ["Binding", "Margins", "verify", "verify_polyline"]
