"""Which of many items a result lists: as many of each kind as of any other, where there are."""

from collections.abc import Sequence

import numpy as np

from judgecal.stats.arrays import Ints


def balanced_selection(kinds: Sequence[Ints], most: int) -> Ints:
    """Up to `most` positions, in order, shared out by the first kind, and within it by the next."""
    return np.sort(_among(np.arange(len(kinds[0])), kinds, most))


def evenly_spaced(n: int, most: int) -> Ints:
    """Up to `most` of `n` positions, at even steps from first to last."""
    return np.linspace(0, n - 1, min(n, most)).astype(np.intp)


def _among(positions: Ints, kinds: Sequence[Ints], most: int) -> Ints:
    if not kinds or not 0 < most < len(positions):
        return positions[evenly_spaced(len(positions), most)]
    own = kinds[0][positions]
    sizes = np.unique(own, return_counts=True)[1]
    groups = np.split(positions[own.argsort(kind="stable")], sizes.cumsum()[:-1])
    shares = zip(groups, _shares(sizes, most).tolist(), strict=True)
    return np.concatenate([_among(group, kinds[1:], share) for group, share in shares])


def _shares(sizes: Ints, total: int) -> Ints:
    """Equal shares of a total that is less than the sizes. What one cannot use goes to the rest."""
    shares = np.zeros_like(sizes)
    while left := total - int(shares.sum()):
        open_ = np.flatnonzero(shares < sizes)
        shares[open_[evenly_spaced(len(open_), left)]] += 1
    return shares
