"""Runs an example on the sandbox, and shows what the daemon does with it."""
