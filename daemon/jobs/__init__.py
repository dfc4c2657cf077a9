"""The job model, and the pure way from a job to a verified plan."""
