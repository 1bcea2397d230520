"""A library's searches."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from ..analyze.features import Rows
from ..db.statements import scalar
from ..draw.shades import Palette
from ..errors import ArgumentError
from ..ground.geo_extra import need_geo
from ..objects.layers import known_layer
from ..search import build
from ..search.answers import answer, answer_batch, answer_composition
from ..search.arguments import condition
from ..search.examples import image_example, region_example, region_examples, several, unliked
from ..search.parts import composition
from ..search.results import Results
from ..search.terms import Weights
from ..storage.settings import stored_settings
from ..udfs.tables import REGIONS
from .base import LibraryBase


class Searching(LibraryBase):
    def similar_regions(
        self,
        query: Any,
        k: int = 20,
        *,
        unlike: Any = None,
        box: Sequence[float] | None = None,
        where: Any = None,
        per_image: int | None = None,
        max_area_diff: float | None = None,
        max_centroid_dist: float | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest regions, as (region_id, image_id, path, distance).

        `query` is a region id; a colour, a list of colours or a dict of colours and shares; or an
        image's path or bytes, with `box` as (xmin, ymin, xmax, ymax) in fractions; or an adcs
        value, an embedding or a region fetched from SQL; or a `Text`; or a list of such examples.
        `where` is an SQL condition on `regions` and `images`, or rows with a region_id, as `regions_in` gives.
        `per_image` is the most that one image may give.
        The list's regions and images are results marked right, and `unlike` holds the wrong ones.
        The weights are those of `region_dist`.
        """
        most = {"max_area_diff": max_area_diff, "max_centroid_dist": max_centroid_dist}
        return self._similar_parts(Rows(REGIONS, condition(where)), query, k, unlike, box, per_image, most, weights)

    def similar_objects(
        self,
        query: Any,
        k: int = 20,
        *,
        layer: str | None = None,
        unlike: Any = None,
        box: Sequence[float] | None = None,
        where: Any = None,
        per_image: int | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest objects, of one layer or of all, as (region_id, image_id, path, distance).

        The arguments are those of `similar_regions`, and `where` is a condition on `objects` and `images`. Size and
        position count only if you give them a weight. Words that name a class bring its objects forward.
        """
        rows = self._objects_in(layer).meeting(*condition(where))
        return self._similar_parts(rows, query, k, unlike, box, per_image, {}, weights)

    def _similar_parts(
        self,
        rows: Rows,
        query: Any,
        k: int,
        unlike: Any,
        box: Sequence[float] | None,
        per_image: int | None,
        most: Weights,
        weights: Weights,
    ) -> Results:
        with self._searching() as session:
            examples = region_examples(session, query, box)
            others = [region_example(session, each) for each in unliked(unlike)]
            search = build.region_search(
                session, rows.table, examples, others, k, rows.conditions, per_image, most, weights
            )
            return answer(session, search)

    def similar_regions_batch(
        self,
        ids: Iterable[int] | None = None,
        k: int = 20,
        *,
        max_distance: float | None = None,
        other_images: bool = False,
        where: Any = None,
        per_image: int | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest to each of many regions, or to all, as (query_id, region_id, image_id, path, distance).

        `where` and `per_image` limit what is found, as in `similar_regions`.
        """
        with self._searching() as session:
            return answer_batch(
                session, build.batch(session, ids, k, max_distance, other_images, where, per_image, weights)
            )

    def similar_images(
        self,
        query: Any,
        k: int = 20,
        *,
        unlike: Any = None,
        where: Any = None,
        candidates: int | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest images, as (image_id, path, distance).

        `query` is an image's id, path, bytes or graph value, and the weights are those of `graph_dist`.
        With `candidates`, that many are chosen by appearance alone and then ranked with `layout`.
        Colours, as in `similar_regions`, are compared with `scene_adcs`, and a `Text` with the whole image and its best
        region or object.
        `where` is an SQL condition on `images`, or rows whose regions they must hold.
        """
        with self._searching() as session:
            examples = [image_example(session, self._stored_if_masked(each)) for each in several(query)]
            others = [image_example(session, self._stored_if_masked(each)) for each in unliked(unlike)]
            chosen = " AND ".join(condition(where, images_of=self._connection))
            return answer(session, build.image_search(session, examples, others, k, chosen, candidates, weights))

    def _stored_if_masked(self, image: Any) -> Any:
        """Only the stored graph has the mask's regions."""
        if isinstance(image, str | os.PathLike) and stored_settings(self._connection).get("segmenter") == "masks":
            with suppress(ArgumentError):
                return self.image_id(image)
        return image

    def compose(
        self,
        want: Any,
        *,
        without: Any = (),
        relations: Sequence[str | tuple[Any, str, Any]] = (),
        k: int = 20,
        where: Any = None,
    ) -> Results:
        """The k images that best hold every wanted region, as (image_id, path, region_ids, distance).

        `want` and `without` are lists or dicts, by name, of `Part`s or of queries as in
        `similar_regions`. A relation reads "sky above field"; in a list, the names count from 1.
        """
        with self._searching() as session:
            return answer_composition(session, composition(session, want, without, relations, k, where))

    def regions_in(
        self, shapes: Any, *, crs: Any = None, layer: str | None = None, shapes_layer: str | None = None
    ) -> Results:
        """A row for each region and shape that meet, as (region_id, share) and the shapes' own columns.

        `shapes` is a vector file, shapely geometries, WKT, GeoJSON or a GeoDataFrame. `crs` is for shapes that name none,
        and `shapes_layer` for a file of several layers. `layer` gives that layer's objects in place of regions.
        `share` is that of the region's area in a polygon, that of a line's length in the region, and 1 for a point.
        """
        need_geo()
        from ..annotations.features import read_features
        from ..ground.regions_in import regions_in

        with self._searching():
            if layer is not None:
                known_layer(self._connection, layer)
            rows = regions_in(self._connection, read_features(shapes, crs, shapes_layer), layer)
        return Results(self._connection, rows, "", "shapes")

    def results(self, query: str, parameters: object = None) -> Results:
        """Any query's rows as `Results`, which draw themselves if they have a region_id or an image_id."""
        with self.interruptible():
            return Results(self._connection, self._relation(query, parameters).to_arrow_table(), query, "SQL")

    def palette(self, query: Any, box: Sequence[float] | None = None) -> Palette:
        """The shades of any query that `similar_regions` takes: colours, a region's id, or a box in an image."""
        with self._searching() as session:
            shades = f"({region_example(session, query, box).column('adcs')}).shades"
            return Palette(scalar(self._connection, f"SELECT _rq_signature(_rq_s) FROM (SELECT {shades} AS _rq_s)"))
