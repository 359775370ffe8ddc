class InputError(Exception):
    """A manifest, trace or option cannot be simulated. Each argument names a cause and its remedy."""
