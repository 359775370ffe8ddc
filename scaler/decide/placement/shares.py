"""Divides a total. The shares add up to it as far as the bounds allow, and none falls when it grows."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from scaler.api.placement import Mode


@dataclass(frozen=True, slots=True)
class Bounds:
    least: int
    most: int
    weight: int = 1

    def clamp(self, replicas: int) -> int:
        return max(self.least, min(replicas, self.most))

    def capped(self, most: int | None) -> "Bounds":
        return self if most is None else replace(self, least=min(self.least, most), most=min(self.most, most))


def divide(mode: Mode, total: int, pools: Sequence[Bounds]) -> list[int]:
    if mode == "Replicate":
        return [pool.clamp(total) for pool in pools]
    shares = _spread(total, pools) if mode == "Spread" else [pool.least for pool in pools]
    # Under Spread, something is left only once every pool that has a weight is full.
    left = max(0, total - sum(shares))
    for index, pool in enumerate(pools):
        more = min(left, pool.most - shares[index])
        shares[index] += more
        left -= more
    return shares


def _spread(total: int, pools: Sequence[Bounds]) -> list[int]:
    """Highest averages with odd divisors (Sainte-Laguë), which favours neither large pools nor small ones.

    Think of time running, and of a pool getting its replica number k at (2k - 1) / weight. With weights 3
    and 1, that is at 1/3, 1, 5/3, ... and at 1, 3, 5, ... The shares are those of the moment at which they
    reach the total, and of two pools that are due at once, the first in the list comes first.
    """
    # Within one tick, no pool is due twice.
    ticks = max(1, *(pool.weight for pool in pools))

    def at(tick: int) -> list[int]:
        return [pool.clamp((tick * pool.weight + ticks) // (2 * ticks)) for pool in pools]

    # By then even a weight of 1 has the whole total.
    end = 2 * total * ticks
    last = max(0, bisect_right(range(end + 1), total, key=lambda tick: sum(at(tick))) - 1)
    shares, then = at(last), at(last + 1)
    due = [index for index, share in enumerate(shares) if then[index] > share]
    due.sort(key=lambda index: Fraction(2 * then[index] - 1, pools[index].weight))
    for index in due[: max(0, total - sum(shares))]:
        shares[index] += 1
    return shares
