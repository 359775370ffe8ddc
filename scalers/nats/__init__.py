"""The `nats-jetstream` trigger."""

from scalers.nats.trigger import JetStream

__all__ = ["JetStream"]
