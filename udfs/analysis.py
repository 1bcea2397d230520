"""All that is computed from one picture."""

import numpy as np

from .describe.regions import Description, describe
from .imaging.encode import encode_labels, encode_thumbnail
from .imaging.luv import rgb_to_luv
from .imaging.picture import Picture
from .segment.masks import from_mask
from .segment.pipeline import segment
from .settings import Settings
from .values import Analysis


def cut_and_describe(
    picture: Picture, settings: Settings, mask: np.ndarray | None = None
) -> tuple[Description, np.ndarray]:
    """The description, and the label map to store."""
    luv, aspect = rgb_to_luv(picture.rgb), picture.width / picture.height
    if mask is None:
        labels = segment(luv, picture.valid, settings.segmenter, settings.granularity)
        return describe(luv, labels, picture.valid, aspect), labels
    labels, exact, values = from_mask(mask, picture)
    description = describe(luv, labels, picture.valid, aspect, exact)
    for region, value in zip(description.regions, values, strict=True):
        region["mask_value"] = value
    return description, exact


def analyze(picture: Picture, settings: Settings, mask: np.ndarray | None = None) -> Analysis:
    (regions, edges, graph), labels = cut_and_describe(picture, settings, mask)
    image = {
        "width": picture.width,
        "height": picture.height,
        "taken_at": picture.taken_at,
        "camera": picture.camera,
        "graph": graph,
    }
    return Analysis(image, regions, edges, {"label_map": encode_labels(labels), "thumbnail": encode_thumbnail(picture)})
