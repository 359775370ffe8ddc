"""One schedule and one connection per endpoint, shared by its triggers."""
