"""Images dropped on the page. They stay in memory, and never join the library."""

import hashlib
import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..draw.scene import BACKDROP
from ..errors import ArgumentError, ImageError
from ..udfs.image_calls import checked_box
from ..udfs.imaging.picture import Picture
from ..udfs.imaging.reader import keep_box, read
from ..udfs.settings import Settings
from ..udfs.values import Row
from .scenes import PHOTO_SIDE, data_uri, jpeg, label_runs, region_facts

MAX_UPLOAD_MB = 64
KEPT = 32


class Upload(NamedTuple):
    picture: Picture
    regions: list[Row]
    graph: Row
    scene: Row

    def box(self, box: Any) -> Row:
        from ..udfs.analysis import cut_and_describe

        return cut_and_describe(keep_box(self.picture, checked_box(box)), Settings("none"))[0].regions[0]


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
        (regions, _, graph), labels = cut_and_describe(picture, Settings(segmenter, library.granularity))
        flat = np.where(shown.valid[..., None], shown.rgb, np.array(BACKDROP, np.uint8))
        keys = ("l", "u", "v", "share")
        scene = {
            "path": "Your image",
            "width": picture.width,
            "height": picture.height,
            "labels": label_runs(labels),
            "thumbnail": data_uri(jpeg(Image.fromarray(flat)), "jpeg"),
            "regions": [
                region_facts(
                    each | {"shades": [dict(zip(keys, shade, strict=True)) for shade in each["adcs"]["shades"]]}
                )
                for each in regions
            ],
        }
        key = hashlib.sha256(content).hexdigest()[:20]
        with self._lock:
            self._kept[key] = Upload(picture, regions, graph, scene)
            self._kept.move_to_end(key)
            if len(self._kept) > KEPT:
                self._kept.popitem(last=False)
        return key

    def __getitem__(self, key: str) -> Upload:
        if found := self._kept.get(key):
            return found
        raise ArgumentError("the server no longer has this image: drop it again")
