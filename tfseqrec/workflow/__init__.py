"""The order of steps, from a log to a published model."""
