"""The page's views, each answered by one search of the API."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import ArgumentError
from ..index.query import Query
from ..index.scan import only
from ..library import Library
from ..search.arguments import chosen_weights, whole_number
from ..search.composition import Part
from ..search.results import Results
from ..search.targets import target
from ..storage.statements import literal, scalar
from ..udfs.arrow import GRAPH, REGION
from ..udfs.compare.weights import DEFAULT_GRAPH_WEIGHTS, GraphTerms, Terms
from ..udfs.values import Row
from .scenes import scenes
from .uploads import Uploads

PAGE = 40


def answer(db: Library, uploads: Uploads, ask: Row) -> Row:
    """`cards` are the results, `subject` is what was asked for, and `scenes` holds the pictures of both."""
    views = {
        "browse": _browse,
        "region": _region,
        "colors": _colors,
        "upload": _upload,
        "scene": _scene,
        "compose": _compose,
    }
    if ask.get("view") not in views:
        raise ArgumentError(f"there is no view named {ask.get('view')!r}")
    found = views[ask["view"]](db, ask, uploads) if ask["view"] == "upload" else views[ask["view"]](db, ask)  # type: ignore[operator]
    subject = found.get("subject", {})
    shown = [card["image_id"] for card in found["cards"]] + ([subject["image_id"]] if "image_id" in subject else [])
    return found | {"scenes": scenes(db, shown)}


def pictures_of(db: Library, table: Row) -> Row:
    """Cards for the rows of the user's own SQL, if they name regions or images."""
    rows: list[Row] = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
    named = [
        [each for each in _listed(row.get("region_ids", row.get("region_id"))) if type(each) is int] for row in rows
    ]
    wanted = np.unique(np.array([each for ids in named for each in ids], np.int64))
    owners = dict(db._connection.execute(f"SELECT region_id, image_id FROM {only('regions', wanted)}").fetchall())
    cards: list[Row] = []
    for row, ids in zip(rows, named, strict=True):
        image_id = owners.get(ids[0]) if ids else row.get("image_id")
        if type(image_id) is int:
            facts = {
                name: value
                for name, value in row.items()
                if name not in ("image_id", "region_id", "region_ids", "path")
            }
            cards.append({"image_id": image_id, "region_ids": ids, "facts": facts})
    pictures = scenes(db, [card["image_id"] for card in cards])
    return {"cards": [card for card in cards if card["image_id"] in pictures], "scenes": pictures}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _weights(ask: Row, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: ask.get("weights", {}).get(name) for name in names}


def _browse(db: Library, ask: Row) -> Row:
    page, seed = whole_number("page", ask.get("page", 1), 1), whole_number("seed", ask.get("seed", 0))
    order = f"hash(image_id, {seed}), image_id" if seed else "image_id"
    sql = f"SELECT image_id, path FROM images\nORDER BY {order} LIMIT {PAGE} OFFSET {PAGE * (page - 1)}"
    cards = [{"image_id": image_id} for image_id, _ in db.execute(sql).fetchall()]
    return {
        "sql": sql,
        "cards": cards,
        "pages": max(1, -(-scalar(db._connection, "SELECT count(*) FROM images") // PAGE)),
    }


def _by_regions(db: Library, query: Any, chosen: dict[str, Any]) -> Row:
    results, wanted = db.similar_regions(query, PAGE, **chosen), target(query)
    cards = [{"image_id": row.image_id, "region_ids": [row.region_id], "distance": row.distance} for row in results]
    if not wanted.only_colors:
        weights, zero = wanted.weights(chosen), Terms(0, 0, 0, 0)
        terms = {name: zero._replace(**{name: weight}) for name, weight in weights._asdict().items() if weight}
        columns = ", ".join(
            f"region_dist(r, q, {', '.join(f'{n} := {literal(w)}' for n, w in each._asdict().items())})"
            for each in terms.values()
        )
        source = only("regions", np.array([row.region_id for row in results]))
        rows = db._connection.execute(
            f"SELECT region_id, {columns} FROM {source} r, (SELECT {wanted.sql} AS q)"
        ).fetchall()
        cues = {row[0]: dict(zip(terms, row[1:], strict=True)) for row in rows}
        cards = [card | {"cues": cues[card["region_ids"][0]]} for card in cards]
    return {"sql": results.sql, "cards": cards}


def _region(db: Library, ask: Row) -> Row:
    region_id = whole_number("id", ask.get("id"))
    found = _by_regions(db, region_id, _weights(ask, Terms._fields))
    image_id = scalar(db._connection, f"SELECT image_id FROM regions WHERE region_id = {region_id}")
    return found | {"subject": {"image_id": image_id, "region_ids": [region_id]}}


def _colors(db: Library, ask: Row) -> Row:
    shares: dict[str, float] = {}
    for color, share in ask["colors"]:
        shares[str(color)] = shares.get(str(color), 0) + share
    return _by_regions(db, shares, {})


def _by_graph(db: Library, query: Any, graph: str, ask: Row) -> Row:
    chosen = _weights(ask, GraphTerms._fields)
    results, weights = db.similar_images(query, PAGE, **chosen), chosen_weights(DEFAULT_GRAPH_WEIGHTS, chosen)
    looks = f"color := {literal(weights.color)}, texture := {literal(weights.texture)}"
    rows = db._connection.execute(
        f"SELECT image_id, graph_dist(graph, q, {looks}, layout := 0), graph_match(q, graph, {looks}).pairs "
        f"FROM {only('images', np.array([row.image_id for row in results]))}, (SELECT {graph} AS q)"
    ).fetchall()
    details = {image_id: (appearance, pairs) for image_id, appearance, pairs in rows}
    cards = []
    for image_id, _, distance in results:
        appearance, pairs = details[image_id]
        cues = {"appearance": appearance, "layout": max(distance - appearance, 0)}
        cards.append(
            {
                "image_id": image_id,
                "distance": distance,
                "cues": cues,
                "pairs": [[pair["a"], pair["b"]] for pair in pairs],
            }
        )
    return {"sql": results.sql, "cards": cards}


def _scene(db: Library, ask: Row) -> Row:
    image_id = whole_number("id", ask.get("id"))
    return _by_graph(db, image_id, f"image({image_id}).graph", ask) | {"subject": {"image_id": image_id}}


def _upload(db: Library, ask: Row, uploads: Uploads) -> Row:
    upload = uploads[ask["upload"]]
    if ask.get("box") or ask.get("label") is not None:
        region = upload.box(ask["box"]) if ask.get("box") else upload.regions[whole_number("label", ask["label"])]
        found = _by_regions(db, pa.scalar(region, REGION).as_py(), _weights(ask, Terms._fields))
    else:
        graph = pa.scalar(upload.graph, GRAPH).as_py()
        found = _by_graph(db, graph, Query("graph", graph, DEFAULT_GRAPH_WEIGHTS).sql(), ask)
    return found | {"subject": {"scene": upload.scene}}


def _compose(db: Library, ask: Row) -> Row:
    want: dict[str, Part] = {}
    without: dict[str, Part] = {}
    for part in ask["parts"]:
        query = whole_number("region", part["region"]) if "region" in part else [str(part["color"])]
        (without if part.get("absent") else want)[part["name"]] = Part(
            query, at=part["box"] if part.get("placed") else None
        )
    if not want:
        raise ArgumentError("add at least one part that must be present")
    results: Results = db.compose(want, without=without, relations=ask.get("relations", []), k=PAGE)
    cards = [
        {"image_id": row.image_id, "region_ids": row.region_ids, "names": list(want), "distance": row.distance}
        for row in results
    ]
    return {"sql": results.sql, "cards": cards}
