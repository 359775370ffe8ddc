"""The `cron` trigger."""

from scalers.cron.trigger import Cron

__all__ = ["Cron"]
