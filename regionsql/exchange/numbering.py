"""The ids in COCO and YOLO. They follow from the library and not from the query, so that two exports agree.

A thing keeps the id that its annotations gave it, unless another thing had that first. Layers go in the order of their
making, but annotations before predictions, and a detector's last.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import literal, scalar
from ..format.layout import Layout
from ..objects.layers import layers
from ..udfs.values import Row
from .classes import UNNAMED, WHOLE_NUMBER, Values, numbered
from .originals import SAME_FILE

# YOLO lists every number up to the highest, so a class that is named by a larger one is numbered as a word is.
_MOST_YOLO_CLASSES = 10_000

# A condition on `layer_images` and `images`.
_HAS_GIVEN_NAME = "(parse_filename(given_name, 'both_slash') = parse_filename(path, 'both_slash'))"


class Source(NamedTuple):
    """A layer. `categories` are those that it lists or uses, and `classes` what its objects are called now."""

    layer: str
    is_detected: bool
    is_scored: bool
    is_coco: bool
    categories: list[Row]
    classes: list[str]
    size: int


def ranked_layers(connection: DuckDBPyConnection) -> list[Source]:
    layout = Layout.of(connection)
    with_ids = f"SELECT list(DISTINCT layer) FROM {layout.table('layer_images')} WHERE given_id IS NOT NULL"
    of_coco = scalar(connection, with_ids) or []
    held = connection.execute(
        f"""SELECT layer, count(*), count(score) > 0, list_sort(list_distinct(list(DISTINCT {layout.name("class")}))),
            list_sort(list(DISTINCT (as_given.category_id, as_given.name)))
        FROM {layout.objects.rows} GROUP BY layer"""
    )
    contents, found = {layer: rest for layer, *rest in held.fetchall()}, []
    for name, layer in layers(connection).items():
        size, is_scored, classes, pairs = contents.get(name, (0, False, [], []))
        used = [{"id": key, "name": text, "supercategory": None} for key, text in pairs if key is not None and text]
        listed = {(each["id"], each["name"]) for each in layer.categories}
        categories = [*layer.categories, *(each for each in used if (each["id"], each["name"]) not in listed)]
        # Roboflow lists a name twice, once as a heading that nothing uses. The name must lead to the other.
        in_use, names_in_use = set(pairs), {text for _, text in pairs}
        categories.sort(key=lambda each: each["name"] in names_in_use and (each["id"], each["name"]) not in in_use)
        found.append(Source(name, bool(layer.detector), is_scored, name in of_coco, categories, classes, size))
    return sorted(found, key=lambda each: (each.is_detected, each.is_scored))


class Categories:
    """The number of each class. YOLO counts from 0 without gaps, so it keeps only the numbers that a YOLO set gave."""

    def __init__(self, connection: DuckDBPyConnection, sources: list[Source], values: Values, is_yolo: bool) -> None:
        self.names, self._numbers, self._above = dict[int, str](), dict[str, int](), dict[str, str]()
        self._is_yolo, self._supercategories = is_yolo, dict[int, str | None]()
        for source in sorted(sources, key=lambda each: (each.is_detected, not each.is_coco)):
            self._above = {c["name"]: c["supercategory"] for c in source.categories if c["supercategory"]} | self._above
            if not (is_yolo and (source.is_coco or source.is_detected)):
                self._claim(source.categories)
        listed = [each["name"] for source in sources for each in sorted(source.categories, key=lambda c: c["id"])]
        self.of_regions, tags, subjects = _stored_names(connection)
        classes = sorted({*self.of_regions, *(name for source in sources for name in source.classes)})
        stored, own = [*classes, *tags, *subjects], numbered(values)
        are_numbers = values.kind.id == "boolean" or all(map(WHOLE_NUMBER.fullmatch, own))
        if are_numbers and own.keys().isdisjoint([*listed, *classes]) and own and all(map(self._fits, own.values())):
            self.names, self._numbers = {number: name for name, number in own.items()}, own
        elif not listed and own.keys().isdisjoint([*stored, *UNNAMED]):
            self._append(own)  # The library has no say in these.
        else:
            numbers = ((name, int(found[1])) for name in stored if (found := WHOLE_NUMBER.fullmatch(name)))
            self._claim({"id": number, "name": name} for name, number in numbers if self._fits(number))
            self._append([*listed, *classes, *tags, *UNNAMED, *subjects, *own])

    def of(self, name: str, given: int | None = None) -> int:
        """`given` is the id that an object came with, which tells two categories of one name apart."""
        return given if given is not None and self.names.get(given) == name else self._numbers[name]

    def listed(self, names: Collection[str]) -> list[Row]:
        """As COCO lists them."""
        return [
            {"id": number, "name": name} | ({"supercategory": above} if above else {})
            for number, name in sorted(self.names.items())
            if name in names
            for above in [self._supercategories.get(number) or self._above.get(name)]
        ]

    def _fits(self, number: int) -> bool:
        return not self._is_yolo or 0 <= number < _MOST_YOLO_CLASSES

    def _claim(self, categories: Iterable[Row]) -> None:
        """A name that an earlier layer has numbered keeps that number, so that predictions can be scored."""
        earlier = set(self._numbers)
        for each in categories:
            if each["name"] not in earlier and each["id"] not in self.names and self._fits(each["id"]):
                self.names[each["id"]], self._supercategories[each["id"]] = each["name"], each.get("supercategory")
                self._numbers.setdefault(each["name"], each["id"])

    def _append(self, names: Iterable[str]) -> None:
        new = [name for name in dict.fromkeys(names) if name not in self._numbers]
        for number, name in enumerate(new, max([-1 if self._is_yolo else 0, *self.names]) + 1):
            self.names[number], self._numbers[name] = name, number


def _stored_names(connection: DuckDBPyConnection) -> list[list[str]]:
    """The classes of regions, the tags, and the subjects."""
    layout = Layout.of(connection)
    columns = (
        (layout.column("class"), "regions"),
        ("tag", f"{layout.table('region_tags')} WHERE region_id IS NOT NULL"),
        (layout.column("subject"), layout.regions_and_objects.source),
    )
    found = (scalar(connection, f"SELECT list(DISTINCT {column}) FROM {rows}") for column, rows in columns)
    return [sorted(filter(None, names or ())) for names in found]


class _Ids:
    """`given` is by our own id. Others keep their own, or if that is taken, have it added to a round number."""

    def __init__(self, given: dict[int, int], highest_own: int) -> None:
        self._given, self._taken = given, set(given.values())
        self._beyond = 10 ** len(str(max([highest_own, *self._taken])))

    def of(self, own: int) -> int:
        return self._given.get(own, own + self._beyond * (own in self._taken))


class ImageIds(_Ids):
    """By the first image_id of a file. `names` has what annotations called it, unless it has been renamed."""

    def __init__(self, connection: DuckDBPyConnection, sources: list[Source]) -> None:
        found = connection.execute(
            f"""SELECT _rq_first, given_id, if({_HAS_GIVEN_NAME}, given_name, NULL) FROM {Layout.of(connection).table("layer_images")}
            JOIN (SELECT image_id, path, missing, min(image_id) OVER (PARTITION BY {SAME_FILE}) AS _rq_first FROM images)
            USING (image_id) WHERE given_id IS NOT NULL ORDER BY {_rank(sources)}, missing, image_id"""
        )
        given, taken, self.names = dict[int, int](), set[int](), dict[int, str]()
        for first, wanted, name in found.fetchall():
            if name:
                self.names.setdefault(first, name)
            if first not in given and wanted not in taken:
                given[first] = wanted
                taken.add(wanted)
        super().__init__(given, scalar(connection, "SELECT max(image_id) FROM images") or 0)


class AnnotationIds(_Ids):
    def __init__(self, connection: DuckDBPyConnection, sources: list[Source]) -> None:
        layout, rank = Layout.of(connection), _rank([each for each in sources if each.is_coco])
        found = connection.execute(
            f"""SELECT arg_min(region_id, ({rank}, region_id)), mask_value FROM {layout.objects.rows}
            WHERE mask_value IS NOT NULL AND {rank} IS NOT NULL GROUP BY mask_value"""
        ).fetchall()
        highest = scalar(connection, f"SELECT max(region_id) FROM {layout.regions_and_objects.rows}")
        super().__init__(dict(found), highest or 0)
        self._used = set[int]()

    def take(self, region_ids: Sequence[int], name: str) -> int:
        """A row of several, and one that comes again, has no id of its own. It gets one from what it holds."""
        number = self.of(region_ids[0])
        if len(region_ids) > 1 or number in self._used:
            digest = hashlib.sha256(repr((list(region_ids), name)).encode()).digest()
            number = 2 * self._beyond + int.from_bytes(digest[:5])
        while number in self._used:
            number += 1
        self._used.add(number)
        return number


def _rank(sources: list[Source]) -> str:
    """SQL for the place of a row's layer among these, or NULL."""
    return f"list_position([{', '.join(literal(each.layer) for each in sources)}]::VARCHAR[], layer)"
