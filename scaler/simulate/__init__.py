"""Replays a trace of arrivals through the daemon's decisions, and through a model of KEDA with the HPA."""
