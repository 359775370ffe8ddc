"""The rules of ScaledJobs: how many Jobs to create, and which to delete."""
