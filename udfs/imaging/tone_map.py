"""HDR light brought into sRGB's range, with its highlights kept apart.

Light up to the knee is left alone. With t the light above the knee, in units of the room between the knee and paper
white, the shoulder is log(1 + bend * t) / bend. It leaves the knee with a slope of 1, and `bend` is such that it
reaches white at the picture's peak.
"""

import numpy as np

# sRGB's level 203.
_KNEE = 0.6
# 1,000 nits, the least that HDR is mastered for.
_MASTERED = (1000 / 203 - _KNEE) / (1 - _KNEE)
_BENDS = np.linspace(0.001, 20, 2000)


def tone_mapped(light: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) linear light, where 1 is paper white. A picture with no highlights stays as it is."""
    # The strongest channel sets one factor for all three, which keeps the hue.
    strongest = np.maximum(light.max(axis=2, keepdims=True), _KNEE)
    above = (strongest - _KNEE) / (1 - _KNEE)
    peak = float(np.percentile(above, 99.9))
    if peak > 1:
        # Pictures with real highlights share the curve of 1,000 nits, so the same light gives the same colour.
        peak = max(peak, min(peak**2, _MASTERED))
        bend = np.interp(peak, np.expm1(_BENDS) / _BENDS, _BENDS)
        above = np.log1p(bend * above) / bend
    return light * ((_KNEE + (1 - _KNEE) * np.minimum(above, 1)) / strongest)
