"""The `azure-servicebus` trigger."""

from scalers.servicebus.trigger import ServiceBus

__all__ = ["ServiceBus"]
