"""Student's t. Loading scipy outlasts most scoring, so series serve wherever they are as good."""

import math
from statistics import NormalDist

# From this many degrees of freedom on, both series are right to about four digits.
_SERIES_FROM = 100
_SERIES_TO_LEVEL = 1e-3


def series_quantile(freedom: float, level: float) -> float:
    """The first terms of `quantile` in 1/freedom. At 0.05 they are within 0.2% from 9 on."""
    z = -NormalDist().inv_cdf(level / 2)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def quantile(freedom: float, level: float) -> float:
    """The t whose two-sided p-value is `level`."""
    if freedom >= _SERIES_FROM and level >= _SERIES_TO_LEVEL:
        return series_quantile(freedom, level)
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, level / 2))


def two_sided_p(freedom: float, t: float) -> float:
    if freedom >= _SERIES_FROM:
        # The normal deviate with the same tail, after Hill (1970).
        square = (freedom - 0.5) * math.log1p(t * t / freedom)
        z = math.sqrt(square) * (1 + (square + 3) / (48 * (freedom - 0.5) ** 2))
        return math.erfc(z / math.sqrt(2))
    from scipy.special import stdtr

    return 2 * float(stdtr(freedom, -abs(t)))
