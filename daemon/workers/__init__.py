"""Processes that do all work whose size the input decides, so that it can be ended at any instant."""
