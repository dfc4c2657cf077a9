"""Inverse kinematics: the public solver, and the methods behind it."""
