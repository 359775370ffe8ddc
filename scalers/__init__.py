"""Event sources. Each implements `scalers.contract` and knows nothing of the daemon."""
