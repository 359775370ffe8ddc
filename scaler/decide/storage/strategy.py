"""Apart from the rules, so that --help imports none of them."""

from enum import StrEnum


class Strategy(StrEnum):
    SPREAD = "spread"
    BINPACK = "binpack"
