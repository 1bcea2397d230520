"""A COCO results list, which names images and classes only by the ids of the set that was predicted on."""

import json
from collections import defaultdict
from pathlib import Path, PurePath
from typing import Any

from duckdb import DuckDBPyConnection

from ..annotations.coco import id_key
from ..annotations.spellings import stem
from ..annotations.text import read_json
from ..db.statements import literal
from ..errors import ArgumentError, one_line
from ..format.layout import Layout
from ..objects.layers import layers
from ..udfs.names import path_to_text
from ..udfs.values import Row

_ASK = "Give the COCO file that it was predicted on, or its layer, as --ids-from (in Python, ids_from=)"


def is_results_list(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(each, dict) and "image_id" in each for each in content[:1])


def as_json(results: list[Any]) -> list[Any]:
    """As it would come from a file. Models give arrays and tensors, and pycocotools gives bytes."""
    try:
        return json.loads(
            json.dumps(results, default=lambda each: each.decode() if isinstance(each, bytes) else each.tolist())
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise ArgumentError(f"a list of results holds numbers, text, lists and dicts: {one_line(error)}") from None


def as_coco(connection: DuckDBPyConnection, results: list[Any], ids_from: Any, classes: tuple[str, ...] | None) -> Row:
    """With the images and the categories of its set."""
    wanted = {id_key(each.get("image_id")) for each in results if isinstance(each, dict)}
    if not wanted:
        raise ArgumentError("the list of results is empty")
    known = layers(connection)
    if ids_from is not None and ids_from not in known:
        content = _set_in_file(Path(ids_from).expanduser())
    else:
        content = _set_in_layers(connection, wanted, ids_from) or _set_by_names(connection, wanted)
    if classes:
        used = {id_key(each["category_id"]) for each in results if isinstance(each, dict) and "category_id" in each}
        if unnamed := used - set(map(str, range(len(classes)))):
            raise ArgumentError(
                f"classes names the numbers from 0 to {len(classes) - 1}, and the results have the category {max(unnamed):.40}. "
                f"If they use a COCO set's ids, leave classes out"
            )
        content["categories"] = [{"id": number, "name": name} for number, name in enumerate(classes)]
    return content | {"annotations": results}


def _set_in_file(file: Path) -> Row:
    if not file.is_file():
        raise ArgumentError(f"ids_from must be a layer or a COCO file, and {path_to_text(file)} is neither")
    if not isinstance(content := read_json(file), dict) or not content.get("images"):
        raise ArgumentError(f"{path_to_text(file)} is not a COCO file: it lists no images")
    return content


def _set_in_layers(connection: DuckDBPyConnection, wanted: set[str], layer: str | None) -> Row | None:
    rows = connection.execute(
        f"""SELECT DISTINCT given_id::VARCHAR, path, layer FROM {Layout.of(connection).table("layer_images")}
        JOIN (SELECT image_id, path, missing FROM images) USING (image_id)
        WHERE given_id IS NOT NULL AND NOT missing AND layer = coalesce({literal(layer)}, layer) ORDER BY ALL"""
    ).fetchall()
    paths, holding = dict[str, str](), set[str]()
    for given_id, path, name in rows:
        if given_id in wanted:
            holding.add(name)
            if paths.setdefault(given_id, path) != path:
                raise ArgumentError(
                    f"the results name image {given_id}, which is both {paths[given_id]} and {path}. {_ASK}"
                )
    if not paths:
        if layer:
            raise ArgumentError(f"the layer {layer!r} has none of the image ids of the results. {_ASK}")
        return None
    names: dict[int, Row] = {}
    for category in (each for name, own in layers(connection).items() if name in holding for each in own.categories):
        if (first := names.setdefault(category["id"], category))["name"] != category["name"]:
            raise ArgumentError(
                f"category {first['id']} is both {first['name']!r} and {category['name']!r} here. {_ASK}"
            )
    return {
        "images": [{"id": key, "file_name": path} for key, path in paths.items()],
        "categories": list(names.values()),
    }


def _set_by_names(connection: DuckDBPyConnection, wanted: set[str]) -> Row:
    """COCO's own files are named for their ids, and Ultralytics gives a file's name as its id."""
    paths, own_ids = defaultdict(list), {}
    for path, image_id in connection.execute(
        "SELECT path, min(image_id) FROM images WHERE NOT missing GROUP BY 1"
    ).fetchall():
        name, own_ids[str(image_id)] = stem(PurePath(path).name), path
        for key in {name, str(int(name)) if name.isdecimal() else name} & wanted:
            paths[key].append(path)
    # An export of this library numbers its images so.
    may_be_ours = wanted <= own_ids.keys() and any([own_ids[key]] != paths.get(key) for key in wanted)
    if not paths or may_be_ours or any(len(each) > 1 for each in paths.values()):
        raise ArgumentError(
            f"nothing here says which images the results' ids, such as {min(wanted):.40}, stand for. {_ASK}"
        )
    return {"images": [{"id": key, "file_name": path} for key, [path] in paths.items()]}
