"""Where a region lies, and how large it is."""

import numpy as np
import pyarrow as pa

from .base import Batch, Columns, EuclideanCue


class Area(EuclideanCue):
    name, title, weight, is_look = "area", "area", 0.2, False
    fields = {"area": pa.float64()}
    scale = 0.5

    def distance_sql(self, a: Columns, b: Columns) -> str:
        return f"abs({a('area')} - {b('area')}) / {self.scale}"


class Centroid(EuclideanCue):
    name, title, weight, is_look = "centroid", "position", 0.4, False
    fields = {"cx": pa.float64(), "cy": pa.float64()}

    def distance_sql(self, a: Columns, b: Columns) -> str:
        across, down = (f"({a(axis)} - {b(axis)})" for axis in self.fields)
        return f"sqrt({across} * {across} + {down} * {down})"


class Size(EuclideanCue):
    """Area as people judge it, by ratio: a tenth of the size is as wrong for a sky as for a boat. Compositions use it."""

    name, title, is_look = "size", "size", False
    fields = {"area": pa.float64()}
    steps = 2000.0
    # Keeps a speck from being infinitely wrong.
    floor = 0.001

    def distance_sql(self, a: Columns, b: Columns) -> str:
        return f"abs(ln({a('area')} + {self.floor}) - ln({b('area')} + {self.floor}))"

    def vectors(self, batch: Batch) -> np.ndarray:
        return np.log(super().vectors(batch) + self.floor)


AREA, CENTROID, SIZE = Area(), Centroid(), Size()
