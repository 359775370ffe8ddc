"""Benchmarks that run in the simulator, and need no servers."""
