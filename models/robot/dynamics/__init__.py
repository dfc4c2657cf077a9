"""Torques and energy from a description's inertials. `Robot.dynamics` is the way in."""
