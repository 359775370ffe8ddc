"""What a fleet costs, and how it keeps up."""
