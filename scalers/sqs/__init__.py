"""The `aws-sqs-queue` trigger."""

from scalers.sqs.trigger import Sqs

__all__ = ["Sqs"]
