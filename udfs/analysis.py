"""All that is computed from one picture."""

from .describe.regions import describe_edges, describe_regions
from .imaging.encode import encode_labels, encode_thumbnail
from .imaging.luv import rgb_to_luv
from .imaging.picture import Picture
from .segment.pipeline import segment
from .settings import Settings
from .values import Analysis, Row


def regions_of(picture: Picture, settings: Settings) -> list[Row]:
    luv = rgb_to_luv(picture.rgb)
    return describe_regions(luv, segment(luv, picture.valid, settings.segmenter, settings.granularity))


def analyze(picture: Picture, settings: Settings) -> Analysis:
    luv = rgb_to_luv(picture.rgb)
    labels = segment(luv, picture.valid, settings.segmenter, settings.granularity)
    regions = describe_regions(luv, labels)
    image = {
        "width": picture.width,
        "height": picture.height,
        "taken_at": picture.taken_at,
        "camera": picture.camera,
    }
    previews = {"label_map": encode_labels(labels), "thumbnail": encode_thumbnail(picture)}
    return Analysis(image, regions, describe_edges(labels, regions), previews)
