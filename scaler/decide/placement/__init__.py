"""How a Placement's total is shared among its pools."""
