"""The controller of ScaledObjects."""
