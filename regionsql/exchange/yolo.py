"""A query's regions and objects as a folder that Ultralytics trains on."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

import numpy as np
import yaml
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from PIL import Image

from ..annotations.objects import box
from ..errors import ArgumentError
from ..udfs.imaging.drivers import ONLY_RASTERS
from ..udfs.imaging.opening import driver_at
from ..udfs.names import text_to_path
from .copies import write_copy
from .labelled import File, Label, Labelled, Wishes, short_names
from .originals import Original, fit_name, whole_picture
from .polygons import one_polygon, rings_of

# A trainer passes over other files, or may not read them as we do.
_READ_AS_THEY_ARE = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
# A trainer refuses a line that ends in a score. Under runs, where Ultralytics keeps its own, none takes them for labels.
_SCORED = Path("runs", "labels")


def write_yolo(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path, wishes: Wishes) -> None:
    labelled = Labelled(connection, rows, wishes, is_yolo=True)
    # A set holds boxes or polygons, never both.
    as_boxes = wishes.shapes == "boxes" or (labelled.are_boxes and not wishes.shapes)
    for file, stem in zip(labelled, _stems(labelled.sources), strict=True):
        _add_image(connection, file, _made_room(folder / "images" / stem))
        # YOLO cannot mark a crowd, which would be learnt as one thing.
        lines = [(_line(each, file, as_boxes), each.score) for each in file.labels if each.mask and not each.iscrowd]
        _write_lines(folder / "labels" / stem, [line for line, _ in lines])
        if scored := [f"{line} {score:.6f}" for line, score in lines if score is not None]:
            _write_lines(folder / _SCORED / stem, scored)
    names = labelled.categories.names
    count = max((number + 1 for number, name in names.items() if name in labelled.names), default=0)
    # With no `path`, the set lies beside this file, wherever that is moved.
    content = {"train": "images", "val": "images", "names": {at: names.get(at, str(at)) for at in range(count)}}
    (folder / "data.yaml").write_text(yaml.safe_dump(content, allow_unicode=True, sort_keys=False), encoding="utf-8")


def _stems(sources: Sequence[Original]) -> list[str]:
    """Paths with no suffix, which differ also where case does not count. They keep their folders only if names repeat."""
    paths = [PurePath(text_to_path(name)) for name in short_names([source.path for source in sources])]
    is_flat = len({source.name.stem.casefold() for source in sources}) == len(paths)
    stems, taken = [], set[str]()
    for source, path in zip(sources, paths, strict=True):
        # A trainer finds the label by replacing the last folder that is named images.
        folders = [] if is_flat else [each for each in path.parent.parts if each not in ("images", "..", path.anchor)]
        stem = "/".join([*folders, path.stem] if source.is_plain else [*map(fit_name, folders), source.name.stem])
        while stem.casefold() in taken:
            stem += f"-{source.image_ids[0]}"
        taken.add(stem.casefold())
        stems.append(stem)
    return stems


def _made_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_lines(stem: Path, lines: list[str]) -> None:
    _made_room(Path(f"{stem}.txt")).write_text("".join(f"{line}\n" for line in lines), encoding="ascii")


def _add_image(connection: DuckDBPyConnection, file: File, stem: Path) -> None:
    original = file.source.verified()
    if file.source.band_files or (file.is_raster and driver_at(original) in ONLY_RASTERS):
        raise ArgumentError(
            f"{file.source.path} is a stack, a VRT or another raster that no trainer reads: export coco or cutouts, "
            "or ingest it as one GeoTIFF"
        )
    suffix = file.source.name_for(original).suffix
    if not file.is_raster and suffix.lower() not in _READ_AS_THEY_ARE:
        picture = whole_picture(connection, file.source.image_ids[0], file.source)
        Image.fromarray(picture.rgb).save(f"{stem}.jpg", quality=95)
        return
    if file.source.is_plain:
        with suppress(OSError):  # Not every drive takes links, nor Windows without Developer Mode.
            Path(f"{stem}{suffix}").symlink_to(file.source.file)
            return
    write_copy(original, Path(f"{stem}{suffix}"))


def _line(label: Label, file: File, as_box: bool) -> str:
    size = np.array([file.width, file.height])
    if as_box:
        low, high = (np.cumsum(np.reshape(label.box, (2, 2)), axis=0) / size).clip(0, 1)
        numbers = np.concatenate([(low + high) / 2, high - low])
    else:
        given = [box(*label.box)] if label.is_box else label.polygons
        rings = [np.reshape(each, (-1, 2)) for each in given] if given else rings_of(label.mask)
        numbers = (one_polygon(rings) / size).clip(0, 1).ravel()
    return " ".join([str(label.category), *(f"{each:.6f}" for each in numbers.tolist())])
