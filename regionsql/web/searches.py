"""The page's views, each answered by one search of the API."""

from typing import Any

import pyarrow as pa

from .. import ArgumentError, Library, Part, Results, weights
from ..search.arguments import whole_number
from ..storage.statements import only, scalar
from ..udfs.arrow import GRAPH, REGION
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
    wanted = sorted({each for ids in named for each in ids})
    owners = dict(db.execute(f"SELECT region_id, image_id FROM {only('regions', wanted)}").fetchall())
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


def _weights(ask: Row, table: str) -> dict[str, Any]:
    return {name: ask.get("weights", {}).get(name) for name in weights(table)}


def _browse(db: Library, ask: Row) -> Row:
    page, seed = whole_number("page", ask.get("page", 1), 1), whole_number("seed", ask.get("seed", 0))
    order = f"hash(image_id, {seed}), image_id" if seed else "image_id"
    sql = f"SELECT image_id, path FROM images\nORDER BY {order} LIMIT {PAGE} OFFSET {PAGE * (page - 1)}"
    cards = [{"image_id": image_id} for image_id, _ in db.execute(sql).fetchall()]
    return {
        "sql": sql,
        "cards": cards,
        "pages": max(1, -(-scalar(db, "SELECT count(*) FROM images") // PAGE)),
    }


def _by_regions(db: Library, query: Any, chosen: dict[str, Any]) -> Row:
    results = db.similar_regions(query, PAGE, **chosen)
    cards = [{"image_id": row.image_id, "region_ids": [row.region_id], "distance": row.distance} for row in results]
    if chosen:
        cards = [card | {"cues": cues} for card, cues in zip(cards, results.by_cue(), strict=True)]
    return {"sql": results.sql, "cards": cards}


def _region(db: Library, ask: Row) -> Row:
    region_id = whole_number("id", ask.get("id"))
    found = _by_regions(db, region_id, _weights(ask, "regions"))
    image_id = scalar(db, f"SELECT image_id FROM regions WHERE region_id = {region_id}")
    return found | {"subject": {"image_id": image_id, "region_ids": [region_id]}}


def _colors(db: Library, ask: Row) -> Row:
    shares: dict[str, float] = {}
    for color, share in ask["colors"]:
        shares[str(color)] = shares.get(str(color), 0) + share
    return _by_regions(db, shares, {})


def _by_graph(db: Library, query: int | Row, ask: Row) -> Row:
    chosen = _weights(ask, "images")
    results = db.similar_images(query, PAGE, **chosen)
    looks = [weights("images")[name].default if chosen[name] is None else chosen[name] for name in ("color", "texture")]
    matches = db.execute(
        "SELECT image_id, graph_match(q, graph, color := $2, texture := $3).pairs "
        f"FROM {only('images', [row.image_id for row in results])}, "
        f"(SELECT {'image($1).graph' if isinstance(query, int) else '$1'} AS q)",
        [query, *looks],
    ).fetchall()
    pairs = {image_id: [[pair["a"], pair["b"]] for pair in found] for image_id, found in matches}
    cards = [
        {"image_id": row.image_id, "distance": row.distance, "cues": cues, "pairs": pairs[row.image_id]}
        for row, cues in zip(results, results.by_cue(), strict=True)
    ]
    return {"sql": results.sql, "cards": cards}


def _scene(db: Library, ask: Row) -> Row:
    image_id = whole_number("id", ask.get("id"))
    return _by_graph(db, image_id, ask) | {"subject": {"image_id": image_id}}


def _upload(db: Library, ask: Row, uploads: Uploads) -> Row:
    upload = uploads[ask["upload"]]
    if ask.get("box") or ask.get("label") is not None:
        region = upload.box(ask["box"]) if ask.get("box") else upload.regions[whole_number("label", ask["label"])]
        found = _by_regions(db, pa.scalar(region, REGION).as_py(), _weights(ask, "regions"))
    else:
        found = _by_graph(db, pa.scalar(upload.graph, GRAPH).as_py(), ask)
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
