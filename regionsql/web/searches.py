"""The page's views, each answered by one search of the API."""

import re
from contextlib import suppress
from itertools import groupby
from typing import Any

from .. import ArgumentError, Library, Part, Text, weights
from ..db.ids import only
from ..db.statements import literal, scalar
from ..format.layout import Layout
from ..search.arguments import whole_number
from ..search.described import says
from ..udfs.meaning.model import is_given
from ..udfs.tables import IMAGES, REGIONS, Table
from ..udfs.values import Row
from . import filters
from .scenes import scenes
from .uploads import Uploads

PAGE, MOST = 40, 1000
# For each unit of weight. On MSRC, three in four pairs that are nearer than this are of one class.
GOOD_PAIR = 0.18


def pictures_of(db: Library, table: Row) -> Row:
    """Cards for the rows of the user's own SQL, if they name regions or images."""
    rows: list[Row] = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
    named = [
        [each for each in _listed(row.get("region_ids", row.get("region_id"))) if type(each) is int] for row in rows
    ]
    owners = _owners(db, [each for ids in named for each in ids])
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


def _owners(db: Library, region_ids: list[int]) -> dict[int, int]:
    both = Layout.of(db).regions_and_objects
    return dict(db.execute(f"SELECT region_id, image_id FROM {only(both, sorted(set(region_ids)))}").fetchall())


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Views:
    """In an answer, `cards` are the results, `subject` is what was asked for, and `scenes` holds the pictures of both."""

    def __init__(self, db: Library, uploads: Uploads, ask: Row) -> None:
        self._db, self._uploads, self._ask = db, uploads, ask
        self._count = min(whole_number("count", ask.get("count", PAGE), 1), MOST)

    def _where(self, of_regions: bool, *others: str) -> str | None:
        return filters.joined([*filters.conditions(self._db, self._ask.get("filters", {}), of_regions), *others])

    def _weights(self, table: str) -> dict[str, Any]:
        return {name: self._ask.get("weights", {}).get(name) for name in weights(table)}

    def _examples(self, query: Any, table: Table) -> tuple[Any, list[int], str | None]:
        """The query with what was marked right; what was marked wrong; and the filter, which leaves out the query."""
        liked, unliked = (
            [whole_number("an id", each) for each in self._ask.get(side, ())] for side in ("like", "unlike")
        )
        hidden = [*unliked, query] if isinstance(query, int) else unliked
        where = self._where(table == REGIONS, *[f"{table}.{table.key} NOT IN ({literal(hidden)[1:-1]})"] * bool(hidden))
        return [query, *liked] if liked else query, unliked, where

    def _page(self, cards: list[Row], **rest: Any) -> Row:
        return {"cards": cards, "more": len(cards) == self._count < MOST, **rest}

    def browse(self, *conditions: str) -> Row:
        page, seed = whole_number("page", self._ask.get("page", 1), 1), whole_number("seed", self._ask.get("seed", 0))
        rows = f"FROM images\nWHERE {where}" if (where := self._where(False, *conditions)) else "FROM images"
        order = f"hash(image_id, {seed}), image_id" if seed else "image_id"
        sql = f"SELECT image_id, path {rows}\nORDER BY {order} LIMIT {PAGE} OFFSET {PAGE * (page - 1)}"
        cards = [{"image_id": image_id} for image_id, _ in self._db.execute(sql).fetchall()]
        return {"sql": sql, "cards": cards, "pages": max(1, -(-scalar(self._db, f"SELECT count(*) {rows}") // PAGE))}

    def _has_any(self, condition: str) -> bool:
        return scalar(self._db, f"SELECT EXISTS (FROM images WHERE {condition})")

    def find(self) -> Row:
        """Text that could be several things is a colour, or else what looks like a file's name, or else what a photo says of
        itself, or else words.
        """
        text = str(self._ask["q"]).strip()
        colors, by_name = [each.strip() for each in text.split(",")], filters.contains("path", text)
        listings = {"name": by_name}
        with suppress(ArgumentError):
            if self._has_any(said := says(self._db.source("xmp"), text)):
                listings["said"] = said
        readings = ["said"] * ("said" in listings) + ["words"] * ("model" in self._db.info())
        readings.insert(0 if re.search(r"[\d./\\_]", text) and self._has_any(by_name) else len(readings), "name")
        with suppress(ArgumentError):
            self._db.palette(colors)
            readings.insert(len(readings) if text.isdecimal() else 0, "color")
        reading = self._ask["as"] if self._ask.get("as") in readings else readings[0]
        found = (
            self.browse(listings[reading])
            if reading in listings
            else self._by_regions(colors if reading == "color" else Text(text), {})
        )
        return found | {"reading": reading, "readings": readings}

    def _by_regions(self, query: Any, chosen: dict[str, Any]) -> Row:
        liked, unliked, where = self._examples(query, REGIONS)
        per_image = 1 if self._ask.get("filters", {}).get("one") else None
        results = self._db.similar_regions(
            liked, self._count, unlike=unliked, where=where, per_image=per_image, **chosen
        )
        cards = [{"image_id": row.image_id, "region_ids": [row.region_id], "distance": row.distance} for row in results]
        if chosen and liked is query and not unliked:
            cards = [card | {"cues": cues} for card, cues in zip(cards, results.by_cue(), strict=True)]
        return self._page(cards, sql=results.sql, refines=True, unembedded=results.unembedded)

    def region(self) -> Row:
        region_id = whole_number("id", self._ask.get("id"))
        found = self._by_regions(region_id, self._weights("regions"))
        return found | {"subject": {"image_id": _owners(self._db, [region_id])[region_id], "region_ids": [region_id]}}

    def colors(self) -> Row:
        shares: dict[str, float] = {}
        for color, share in self._ask["colors"]:
            shares[str(color)] = shares.get(str(color), 0) + share
        return self._by_regions(shares, {})

    def _by_graph(self, query: int | Row) -> Row:
        chosen, (liked, unliked, where) = self._weights("images"), self._examples(query, IMAGES)
        results = self._db.similar_images(liked, self._count, unlike=unliked, where=where, **chosen)
        cards = [{"image_id": row.image_id, "distance": row.distance} for row in results]
        if liked is query and not unliked:
            pairs = self._good_pairs(query, [row.image_id for row in results], chosen)
            cards = [
                card | {"cues": cues, "pairs": pairs[card["image_id"]]}
                for card, cues in zip(cards, results.by_cue(), strict=True)
            ]
        return self._page(cards, sql=results.sql, refines=True, unembedded=results.unembedded)

    def _good_pairs(self, query: int | Row, image_ids: list[int], chosen: dict[str, Any]) -> dict[int, list[list[int]]]:
        looks = [
            weights("images")[name].default if chosen[name] is None else chosen[name] for name in ("color", "texture")
        ]
        matches = self._db.execute(
            f"SELECT image_id, graph_match(_rq_graph, graph, color := $2, texture := $3).pairs FROM {only(IMAGES, image_ids)}, "
            f"(SELECT {'image($1).graph' if isinstance(query, int) else '$1'} AS _rq_graph)",
            [
                query if isinstance(query, int) else {name: query[name] for name in ("color", "texture", "nodes")},
                *looks,
            ],
        ).fetchall()
        return {
            image_id: [[pair["a"], pair["b"]] for pair in found if pair["distance"] < GOOD_PAIR * sum(looks)]
            for image_id, found in matches
        }

    def scene(self) -> Row:
        image_id = whole_number("id", self._ask.get("id"))
        return self._by_graph(image_id) | {"subject": {"image_id": image_id}}

    def _model(self) -> int | None:
        """The one to embed a dropped image with, if meaning is to count."""
        wanted = self._ask.get("weights", {}).get("meaning") != 0
        models = self._db.execute(f"SELECT model, name FROM {self._db.source('meaning_model')}").fetchall()
        return next((tag for tag, name in models if wanted and not is_given(name)), None)

    def upload(self) -> Row:
        upload, box, label = self._uploads[self._ask["upload"]], self._ask.get("box"), self._ask.get("label")
        if box or label is not None:
            found = self._by_regions(upload.region(label, box, self._model()), self._weights("regions"))
        else:
            found = self._by_graph(upload.whole(self._model()))
        return found | {"subject": {"scene": upload.scene}}

    def _query_of(self, part: Row) -> Any:
        if "words" in part:
            return Text(part["words"])
        if "upload" in part:
            return self._uploads[part["upload"]].region(part.get("label"), part.get("crop"), self._model())
        return whole_number("region", part["region"]) if "region" in part else [str(part["color"])]

    def compose(self) -> Row:
        want, without, parts = dict[str, Part](), dict[str, Part](), self._ask["parts"]
        for part in parts:
            at = part["box"] if part.get("placed") else None
            (without if part.get("absent") else want)[part["name"]] = Part(self._query_of(part), at=at)
        if not want:
            raise ArgumentError("add at least one part that must be present")
        results = self._db.compose(
            want, without=without, relations=self._ask.get("relations", []), k=self._count, where=self._where(False)
        )
        cards = [
            {"image_id": row.image_id, "region_ids": row.region_ids, "names": list(want), "distance": row.distance}
            for row in results
        ]
        owners = _owners(self._db, [part["region"] for part in parts if "region" in part])
        pictures = {part["name"]: {"image_id": owners[part["region"]]} for part in parts if "region" in part}
        pictures |= {part["name"]: {"scene": self._uploads[part["upload"]].scene} for part in parts if "upload" in part}
        return self._page(cards, sql=results.sql, parts=pictures, unembedded=results.unembedded)

    def copies(self) -> Row:
        groups = [
            list(rows)
            for _, rows in groupby(self._db.near_duplicates(where=self._where(False)), lambda row: row.group_id)
        ]
        cards = [
            {"image_id": row.image_id, "group": row.group_id, "distance": row.distance}
            for rows in groups[: self._count]
            for row in rows
        ]
        return {"cards": cards[:MOST], "groups": len(groups), "more": len(groups) > self._count and len(cards) < MOST}


def answer(db: Library, uploads: Uploads, ask: Row) -> Row:
    if (view := ask.get("view")) not in ("browse", "find", "region", "colors", "upload", "scene", "compose", "copies"):
        raise ArgumentError(f"there is no view named {view!r}")
    found = getattr(Views(db, uploads, {name: value for name, value in ask.items() if value is not None}), view)()
    shown = [*found["cards"], found.get("subject", {}), *found.get("parts", {}).values()]
    return found | {"scenes": scenes(db, [each["image_id"] for each in shown if "image_id" in each])}
