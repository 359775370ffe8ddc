"""The `kafka` and `apache-kafka` triggers."""

from scalers.kafka.trigger import ApacheKafka, Kafka

__all__ = ["ApacheKafka", "Kafka"]
