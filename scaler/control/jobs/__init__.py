"""The controller of ScaledJobs."""
