"""The 100 Hz process, and the service's link to it."""
