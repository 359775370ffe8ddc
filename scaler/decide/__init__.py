"""The rules, as pure functions: no I/O and no clock. Times are seconds on the caller's monotonic clock."""
