"""Metrics, explanations, health and logs."""
