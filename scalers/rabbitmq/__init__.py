"""The `rabbitmq` trigger."""

from scalers.rabbitmq.trigger import RabbitMQ

__all__ = ["RabbitMQ"]
