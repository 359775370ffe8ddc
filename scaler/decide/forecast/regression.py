"""Ridge regression from running sums, so that no sample has to be kept."""

from collections.abc import Sequence
from operator import mul

#: Added to each term's own square, as a share of it, so that the fit is the same at any scale.
_RIDGE = 1e-3


def with_sample(moments: Sequence[float], sample: Sequence[float], weight: float) -> list[float]:
    """`sample` is the terms, then the outcome. `moments` is the lower triangle of their products, by rows."""
    products = [
        row * column
        for end, each in enumerate(sample, 1)
        for row in [weight * each]
        for column in sample[:end]
    ]
    return [moment + product for moment, product in zip(moments, products, strict=True)]


def fit(moments: Sequence[float], terms: int) -> tuple[float, ...]:
    """By Cholesky's method. A term that has never differed from zero gets no weight."""
    lower: list[list[float]] = []
    for index in range(terms + 1):
        first, row = index * (index + 1) // 2, list[float]()
        for column, above in enumerate(lower):
            rest = moments[first + column] - sum(map(mul, row, above))
            row.append(rest / above[-1] if above[-1] else 0)
        square = moments[first + index] * (1 + _RIDGE) - sum(map(mul, row, row))
        lower.append([*row, square**0.5 if square > 1e-12 else 0])
    weights = [0.0] * terms
    for index in reversed(range(terms)):
        rest = lower[terms][index] - sum(lower[k][index] * weights[k] for k in range(index + 1, terms))
        weights[index] = rest / lower[index][index] if lower[index][index] else 0
    return tuple(weights)
