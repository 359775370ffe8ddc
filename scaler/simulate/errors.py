class InputError(Exception):
    """A manifest, trace or option cannot be simulated. The text names the cause and the remedy."""
