"""Joints along tool curves where the robot has a choice, made for all the curves at once.

The choice is where a tracked base stands and heads, or how a round tool spins. `search.py` finds a rough way,
`smoothing.py` optimises it into a guide, and a `Tracer` follows that guide exactly. `planner.py` takes these steps,
and `passes.py` divides a path that has no way in one pass.
"""
