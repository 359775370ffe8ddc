"""When a workload's room is counted again. One change of a claim is news to every workload in its cluster."""

#: Seconds for which news is gathered. A new volume changes a claim, a capacity and a pod, one after another.
GATHERING = 0.25
#: However large and busy a cluster is, all its counts together take one part in so many of the time.
REST = 20


def turn(now: float, free_from: float, cost: float) -> tuple[float, float]:
    """For a count of `cost` seconds: when it may start, and when the next one may."""
    start = max(now + GATHERING, free_from)
    return start, start + cost * REST
