"""Resolves what a trigger refers to into its parameters."""
