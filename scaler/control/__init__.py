"""Controllers: they gather the inputs, call `decide`, and apply the result."""
