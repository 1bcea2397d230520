"""The one list of SQL functions. It drives registration, the extension, the reference and a test of each example.

A function's description is its COMMENT in `schema/`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import pyarrow as pa

from . import image_calls, scene_call
from .arrow import ADCS, BYTES, GRAPH, MATCH, MEANING, REGION, SHADES, SPECTRUM, Column, row_type
from .causes import CAUSES
from .columns import blank, from_arrow, to_arrow
from .cues import COLOR, REGION_CUES
from .cues.place import AREA, CENTROID
from .cues.texture import TEXTURE
from .errors import ArgumentError
from .meaning import calls as meaning_calls


@dataclass(frozen=True)
class Kernel:
    """What the temporary macros call: a row kernel of `calls/`, or a function on Arrow columns."""

    code: str | Callable[..., pa.Array]
    parameters: tuple[pa.DataType, ...]
    returns: pa.DataType
    reads_files: bool = False

    @property
    def name(self) -> str:
        return self.code.partition(".")[2] if isinstance(self.code, str) else self.code.__name__

    def row_kernel(self) -> Callable[..., int]:
        """Imported only now, since it needs numba."""
        return getattr(import_module(f"{__package__}.calls.{str(self.code).partition('.')[0]}"), self.name)

    def on_arrow(self, *arguments: Column) -> pa.Array:
        if not isinstance(self.code, str):
            return self.code(*arguments)
        count = len(arguments[0])
        result = blank(self.returns, count)
        if cause := self.row_kernel()(count, tuple(map(from_arrow, arguments)), result):
            raise ArgumentError(CAUSES[cause])
        return to_arrow(result, self.returns, count)


@dataclass(frozen=True)
class Function:
    signature: str
    example: str
    kernels: tuple[Kernel, ...] = ()
    needs_python: bool = False
    needs_embeddings: bool = False

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]


_DOUBLE = pa.float64()
_LUV = (pa.float32(),) * 3
_SOURCE = (pa.binary(), pa.bool_(), pa.string())
_SETTINGS = (pa.string(), _DOUBLE)
_TWO_GRAPHS = (GRAPH, GRAPH, _DOUBLE, _DOUBLE, _DOUBLE)
_PLACED_MASK = pa.struct(
    {"x": pa.int64(), "y": pa.int64(), "width": pa.int32(), "pixels": pa.int64(), "edges": pa.list_(pa.int32())}
)
_WEIGHTS = ", ".join(f"{cue.name} := " for cue in REGION_CUES)

# The cues that the kernel of `region_dist` adds up beside meaning and the spectrum, in its order; and a row as it reads it.
SUMMED_CUES = (COLOR, TEXTURE, AREA, CENTROID)
SUMMED_ROW = row_type({path: kind for cue in SUMMED_CUES for path, kind in cue.fields.items()})
_SUMMED_WEIGHTS = pa.struct(
    [*((cue.name, _DOUBLE) for cue in SUMMED_CUES), ("meaning", _DOUBLE), ("spectrum", _DOUBLE)]
)
_SUM = pa.struct(dict.fromkeys(("total", "color", "texture", "meaning", "spectrum"), _DOUBLE))

RELATIONS = ("above", "below", "left_of", "right_of", "touches", "inside", "near")

# What a composition asks of two parts that are the same kind of thing. Regions are a layer of their own.
SAME_LAYER = "same layer"

FUNCTIONS = {
    "Rows": [
        Function("region(id)", "SELECT region(1).area, region(1).color"),
        Function("object(id)", "SELECT object(min(region_id)).class FROM objects"),
        Function("image(id)", "SELECT image(1).width, image(1).height"),
    ],
    "Colour": [
        Function(
            "palette(colors [, shares])",
            "SELECT unnest(palette(['#7b5ea7', 'olive'], [70, 30]).shades, recursive := true)",
        ),
        Function(
            "adcs_dist(a, b)",
            "SELECT region_id, color FROM regions ORDER BY adcs_dist(adcs, palette('orangered')) LIMIT 3",
            (Kernel("color.adcs_dist", (SHADES, _DOUBLE) * 2, _DOUBLE),),
        ),
        Function(
            "color_share(adcs, color [, tolerance])",
            "SELECT color_share(palette(['red', 'blue'], [1, 3]), 'red') AS red",
            (
                Kernel("color.share_named", (SHADES, pa.int32()), _DOUBLE),
                Kernel("color.share_near", (SHADES, *_LUV, _DOUBLE), _DOUBLE),
            ),
        ),
        Function(
            "color_name(color)",
            "SELECT color_name('#7b5ea7') AS name",
            (Kernel("color.hex_name", (pa.string(),), pa.string()),),
        ),
    ],
    "Texture and Peano codes": [
        Function(
            "texture_dist(a, b)",
            "SELECT region_id FROM regions ORDER BY texture_dist(texture, region(1).texture) LIMIT 3",
            (Kernel("texture.texture_dist", (BYTES, BYTES), _DOUBLE),),
        ),
        Function(
            "mcm_dist(a, b)",
            "SELECT region_id FROM regions ORDER BY mcm_dist(texture, region(1).texture) LIMIT 3",
            (Kernel("texture.mcm_dist", (BYTES, BYTES), _DOUBLE),),
        ),
        Function("peano_index(x, y, motif := 0, depth := 31)", "SELECT peano_index(3, 5) AS z"),
    ],
    "Rasters": [
        Function(
            "spectrum_dist(a, b)",
            "SELECT round(spectrum_dist({mean: [40, 200], std: [3, 9]}, {mean: [45, 150], std: [4, 20]}), 2) AS distance",
            (Kernel("spectrum.spectrum_dist", (SPECTRUM, SPECTRUM), _DOUBLE),),
        ),
        Function(
            "band(region, name)",
            "SELECT count(*) AS lush FROM regions r WHERE band(r, 'nir') > 3 * band(r, 'red')",
        ),
        Function(
            "outline_geometry(outline)",
            "SELECT typeof(outline_geometry(outline)) AS type FROM regions LIMIT 1",
        ),
    ],
    "Meaning": [
        Function(
            "phrase(text)",
            "SELECT region_id, subject FROM regions ORDER BY meaning_dist(meaning, phrase('cat')) LIMIT 3",
            (Kernel(meaning_calls.phrase, (pa.string(), pa.int32()), MEANING),),
            needs_embeddings=True,
        ),
        Function(
            "meaning_dist(a, b)",
            "SELECT image_id FROM images ORDER BY meaning_dist(scene_meaning, image(13).scene_meaning) LIMIT 3",
            (Kernel("meaning.meaning_dist", (MEANING, MEANING, _DOUBLE), _DOUBLE),),
            needs_embeddings=True,
        ),
        Function(
            "shows(region, text)",
            "SELECT DISTINCT image_id FROM regions r WHERE shows(r, 'motorcycle')",
            needs_embeddings=True,
        ),
        Function(
            "meaning_of(source [, box])",
            "SELECT region_id FROM regions\n"
            "ORDER BY meaning_dist(meaning, meaning_of('photos/coffee.png', [0.3, 0.1, 0.7, 0.7])) LIMIT 3",
            (Kernel(meaning_calls.meaning_of, (*_SOURCE, pa.list_(_DOUBLE), pa.int32()), MEANING, reads_files=True),),
            needs_python=True,
            needs_embeddings=True,
        ),
    ],
    "Relations": [
        Function(
            f"{name}(a, b)",
            f"SELECT count(*) AS pairs FROM regions a JOIN regions b USING (image_id) WHERE {name}(a, b)",
        )
        for name in RELATIONS
    ],
    "Overlap": [
        Function(
            "iou(a, b)",
            "SELECT count(*) AS drawn_twice FROM objects a JOIN objects b USING (image_id, layer)\n"
            "WHERE a.region_id < b.region_id AND iou(a, b) > 0.9",
            (Kernel("overlap.iou", (_PLACED_MASK, _PLACED_MASK), _DOUBLE),),
        ),
    ],
    "Whole images": [
        Function(
            "graph_dist(a, b, color := , texture := , layout := )",
            "SELECT image_id FROM images ORDER BY graph_dist(graph, image(13).graph, layout := 1) LIMIT 3",
            (Kernel("graph.graph_dist", _TWO_GRAPHS, _DOUBLE),),
        ),
        Function(
            "graph_match(a, b, color := , texture := , layout := )",
            "SELECT unnest(graph_match(image(13).graph, image(14).graph).pairs, recursive := true) LIMIT 3",
            (Kernel("graph.graph_match", _TWO_GRAPHS, MATCH),),
            needs_python=True,
        ),
        Function(
            "similar_images(id, k := 20, color := , texture := , layout := , candidates := , meaning := )",
            "SELECT image_id, round(distance, 2) AS distance FROM similar_images(13, k := 3)",
        ),
    ],
    "Search": [
        Function(
            f"region_dist(a, b, {_WEIGHTS})",
            "SELECT region_id FROM regions r ORDER BY region_dist(r, region(1), centroid := 1) LIMIT 3",
            (
                Kernel(
                    "region.region_dist",
                    (SUMMED_ROW, SUMMED_ROW, MEANING, MEANING, _DOUBLE, SPECTRUM, SPECTRUM, _SUMMED_WEIGHTS),
                    _SUM,
                ),
            ),
        ),
        Function(
            f"similar_regions(id, k := 20, {_WEIGHTS}, max_area_diff := , max_centroid_dist := )",
            "SELECT region_id, round(distance, 2) AS distance FROM similar_regions(1, k := 3)",
        ),
    ],
    "Images outside the library": [
        Function(
            "segment(source, segmenter := 'ldqc', granularity := 1)",
            "SELECT r.label, r.area, r.color FROM (SELECT unnest(segment('photos/rocket.jpg')) AS r) LIMIT 3",
            (Kernel(image_calls.segment, _SOURCE + _SETTINGS, pa.list_(REGION), reads_files=True),),
            needs_python=True,
        ),
        Function(
            "adcs_of(source [, box])",
            "SELECT region_id FROM regions\n"
            "ORDER BY adcs_dist(adcs, adcs_of('photos/coffee.png', [0.4, 0.3, 0.6, 0.4])) LIMIT 3",
            needs_python=True,
        ),
        Function(
            "graph_of(source, segmenter := 'ldqc', granularity := 1)",
            "SELECT image_id FROM images ORDER BY graph_dist(graph, graph_of('photos/grass.png')) LIMIT 3",
            (Kernel(image_calls.graph_of, _SOURCE + _SETTINGS, GRAPH, reads_files=True),),
            needs_python=True,
        ),
        Function(
            "region_of(source [, box])",
            "SELECT region_id FROM regions r ORDER BY region_dist(r, region_of('photos/grass.png')) LIMIT 3",
            (Kernel(image_calls.region_of, (*_SOURCE, pa.list_(_DOUBLE)), REGION, reads_files=True),),
            needs_python=True,
        ),
    ],
}

ALL_FUNCTIONS = [function for group in FUNCTIONS.values() for function in group]
KERNELS = [
    *(kernel for function in ALL_FUNCTIONS for kernel in function.kernels),
    # For the view `shades`, and for a migration.
    Kernel("color.hex_color", _LUV, pa.string()),
    Kernel(scene_call.scene_adcs, (pa.list_(_DOUBLE), pa.list_(SHADES)), ADCS),
]
# Those that the extension holds.
ROW_KERNELS = [kernel for kernel in KERNELS if isinstance(kernel.code, str)]
