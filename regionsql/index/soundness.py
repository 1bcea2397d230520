"""Whether a constant is a well-formed value. If it is not, the query runs as typed, and says why."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from ..udfs.arrow import GRAPH, graphs
from ..udfs.describe.landmarks import LANDMARKS, PROJECTION
from ..udfs.imaging.color import GAMUT_DIAMETER
from ..udfs.values import CUES, SHARE_TOLERANCE, Row
from .query import Unsuited


def sound(kind: str, value: Any) -> Row:
    """The value, with just the fields that a distance reads."""
    try:
        if kind == "adcs":
            return _adcs(value)
        if kind == "graph":
            checked = pa.array([value], GRAPH)
            graphs(checked)
            return checked[0].as_py()
        cues, place = value["texture"]["cues"], {name: value[name] for name in ("area", "cx", "cy")}
        if len(bytes(cues)) != CUES or not all(type(each) is float and abs(each) < 3 for each in place.values()):
            raise ValueError
        return {"adcs": _adcs(value["adcs"]), "texture": {"cues": list(cues)}, **place}
    except (KeyError, TypeError, ValueError, IndexError):
        raise Unsuited("the constant is NULL or malformed") from None


def _adcs(value: Any) -> Row:
    """The sketch is made anew, since a value built by hand may lack one."""
    keys = ("l", "u", "v", "share")
    shades = np.array([[shade[key] for key in keys] for shade in value["shades"]], np.float32).astype(float)
    colors, shares, own = shades[:, :3], shades[:, 3], float(value["self"])
    expected = shares @ np.linalg.norm(colors[:, None] - colors, axis=2) @ shares
    if not (shares.min() >= 0 and abs(shares.sum() - 1) <= SHARE_TOLERANCE / 100 and abs(own - expected) < 1e-6):
        raise ValueError
    reach = shares @ np.linalg.norm(colors[:, None] - LANDMARKS, axis=2)
    phi = PROJECTION @ np.append(reach, 1)
    rest = math.sqrt(max((2 * reach[0] - own) / GAMUT_DIAMETER - phi @ phi, 0))
    return {
        "shades": [dict(zip(keys, row, strict=True)) for row in shades.tolist()],
        "self": own,
        "sketch": [*phi.tolist(), rest],
    }
