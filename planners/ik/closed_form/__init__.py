"""Inverse kinematics in closed form."""

from motiond.planners.ik.closed_form.method import all_solutions

__all__ = ["all_solutions"]
