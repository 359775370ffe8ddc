"""Watches what a cluster says of its storage, for Placements and the scheduler extender."""
