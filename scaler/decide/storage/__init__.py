"""Whether volumes fit, going by the capacity that CSI drivers report. Sizes are in bytes."""
