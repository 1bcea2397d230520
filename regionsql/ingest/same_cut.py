"""Describing a photo that was saved again or turned by the regions that it already has.

A segmenter would cut such a photo a little differently, and half its regions would lose their ids.
"""

from dataclasses import replace

from ..udfs.analysis import analyze
from ..udfs.imaging.encode import encode_thumbnail
from ..udfs.imaging.picture import Picture
from ..udfs.settings import Settings
from ..udfs.values import Analysis
from .likeness import orientation_between, turned_labels


def analyze_as_cut(picture: Picture, settings: Settings, thumbnail: bytes, label_map: bytes) -> Analysis | None:
    """None if the stored previews show another picture."""
    orientation = orientation_between(thumbnail, encode_thumbnail(picture))
    labels = None if orientation is None else turned_labels(label_map, orientation, picture.valid)
    if labels is None or not (picture.valid & (labels >= 0)).any():
        return None
    # The labels serve as a mask, which has its picture's size.
    rows, columns = labels.shape
    analysis = analyze(replace(picture, width=columns, height=rows), settings, labels)
    analysis.image.update(width=picture.width, height=picture.height)
    for region in analysis.regions:
        region["mask_value"] = None
    return analysis
