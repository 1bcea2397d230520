"""Images dropped on the page. They stay in memory, and never join the library."""

import hashlib
import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image

from ..errors import ArgumentError, ImageError
from ..search.arguments import whole_number
from ..udfs.arrow import GRAPH, REGION
from ..udfs.image_calls import checked_box
from ..udfs.imaging.backdrop import on_backdrop
from ..udfs.imaging.picture import Picture
from ..udfs.imaging.reader import read
from ..udfs.meaning.calls import embed_image
from ..udfs.records import rows_of
from ..udfs.settings import Settings
from ..udfs.values import Box, Row
from .scenes import PHOTO_SIDE, data_uri, jpeg, label_runs, region_facts

MAX_UPLOAD_MB = 64
KEPT = 12


class Upload(NamedTuple):
    """Its queries carry an embedding if they are given the tag of a model."""

    content: bytes
    settings: Settings
    picture: Picture
    labels: np.ndarray
    regions: list[Row]
    graph: Row
    scene: Row
    embeddings: dict[object, Row]

    def _embedding(self, model: int, place: int | Box | None) -> Row:
        if (model, place) not in self.embeddings:
            part = self.labels == place if isinstance(place, int) else place
            found = embed_image(self.content, self.settings, part, model)
            self.embeddings[model, place] = found | {"vector": found["vector"].tolist(), "best": None}
        return self.embeddings[model, place]

    def whole(self, model: int | None) -> Row:
        return pa.scalar(self.graph, GRAPH).as_py() | (
            {} if model is None else {"meaning": self._embedding(model, None)}
        )

    def region(self, label: Any, box: Any, model: int | None) -> Row:
        from ..udfs.analysis import describe_part

        place = checked_box(box) if box else whole_number("label", label)
        found = self.regions[place] if isinstance(place, int) else describe_part(self.picture, place)
        return pa.scalar(found, REGION).as_py() | ({} if model is None else {"meaning": self._embedding(model, place)})


class Uploads:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, Upload] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, content: bytes, settings: dict[str, Any]) -> str:
        from ..udfs.analysis import cut_and_describe

        library = Settings(**settings)
        try:
            picture, shown = read(content, settings=library), read(content, PHOTO_SIDE, library)
        except ImageError as error:
            raise ImageError(f"this file {error}") from None
        segmenter = library.segmenter.replace("masks", Settings.segmenter)
        (records, _, whole), labels = cut_and_describe(picture, Settings(segmenter, library.granularity))
        regions, graph = rows_of(records), whole["graph"]
        flat = on_backdrop(shown.rgb, shown.valid)
        scene = {
            "path": "Your image",
            "width": picture.width,
            "height": picture.height,
            "labels": label_runs(labels),
            "thumbnail": data_uri(jpeg(Image.fromarray(flat)), "jpeg"),
            "regions": [region_facts(each | {"shades": each["adcs"]["shades"]}) for each in regions],
        }
        key = hashlib.sha256(content).hexdigest()[:20]
        with self._lock:
            self._kept[key] = Upload(content, library, picture, labels, regions, graph, scene, {})
            self._kept.move_to_end(key)
            if len(self._kept) > KEPT:
                self._kept.popitem(last=False)
        return key

    def __getitem__(self, key: str) -> Upload:
        if found := self._kept.get(key):
            return found
        raise ArgumentError("the server no longer has this image: drop it again")
