"""Benchmarks: the daemon as its own process, on the sandbox's real servers."""
