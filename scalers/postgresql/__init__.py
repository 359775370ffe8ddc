"""The `postgresql` trigger."""

from scalers.postgresql.trigger import PostgreSQL

__all__ = ["PostgreSQL"]
