"""The service process: the state machine and what it keeps account in."""
