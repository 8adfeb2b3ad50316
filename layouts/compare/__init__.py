"""The Compare page: whether a difference is real, and why."""
