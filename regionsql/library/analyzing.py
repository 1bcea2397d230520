"""Tags, classes and groups over many rows of a library."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..analyze import tags
from ..analyze.chosen import Chosen, chosen
from ..analyze.features import Features, Rows, features
from ..db.errors import plain_errors
from ..db.interrupts import interruptible
from ..errors import ArgumentError
from ..search.arguments import amount, condition
from ..search.given_rows import is_query
from ..search.results import Results
from ..search.text import Text
from ..udfs.tables import REGIONS
from .base import LibraryBase

if TYPE_CHECKING:
    from ..analyze.classify import Classes


class Analyzing(LibraryBase):
    def tag(self, what: Any, tag: str, *, images: bool = False) -> int:
        """Tag regions, or whole images, and give the number of new tags.

        `what` is ids, results or SQL. Ids are of regions unless `images`, and rows that name no region are images.
        """
        wanted = self._chosen(what, images)
        with self._writing("tag") as cursor:
            return tags.add(cursor, wanted, tag)

    def untag(self, what: Any, tag: str | None = None, *, images: bool = False) -> int:
        """Take one tag, or all, off what `tag` takes. Gives how many went."""
        wanted = self._chosen(what, images)
        with self._writing("untag") as cursor:
            return tags.remove(cursor, wanted, tag)

    def _chosen(self, what: Any, images: bool = False) -> Chosen:
        with self._searching():
            return chosen(self._relation(what) if is_query(what) else what, images)

    def classify(
        self,
        examples: Any = None,
        *,
        by: str | None = None,
        layer: str | None = None,
        where: Any = None,
        save_as: str | None = None,
    ) -> "Classes":
        """(region_id, class, confidence) for every region, or every object of a layer, from examples by class.

        An example is an id or a `Text`, and a list of names stands for those words. The default is the tags.
        Examples may also be SQL or rows with a region_id, such as those of `regions_in`: the column `by` holds their
        class, and each counts by its `share`, if it has one. If all the examples are objects, their layers are
        classified. What is like none of them gets no class. `save_as` names a table for the answer.
        """
        from ..analyze.classify import classify, save
        from ..analyze.examples import Given, by_class, of_one_class

        def given(some: Any) -> Given:
            if isinstance(some, list) and some and all(hasattr(row, "share") for row in some):
                some = pa.table({key: [getattr(row, key) for row in some] for key in ("region_id", "share")})
            if is_query(some):
                return of_one_class(self._relation(some))
            items = [some] if isinstance(some, Text) else some if isinstance(some, list | tuple) else []
            words = [each for each in items if isinstance(each, Text)]
            return Given(self._chosen([each for each in items if not isinstance(each, Text)] if words else some), words)

        if isinstance(examples, list | tuple) and all(isinstance(each, str) for each in examples):
            examples = {name: Text(name) for name in examples}
        if examples is None:
            examples = tags.tagged_regions(self._connection, self._session.layout)
        if isinstance(examples, Mapping) and by is not None:
            raise ArgumentError("by names a column, so the examples must be rows or SQL")
        if not (isinstance(examples, Mapping) or is_query(examples)):
            raise ArgumentError(
                f"examples are a dict of region ids by class, rows with a region_id, or a list of words, not {examples!r:.60}"
            )
        with self._searching() as session:
            rows = None if layer is None else self._objects_in(layer)
            if isinstance(examples, Mapping):
                classes = {str(name): given(each) for name, each in examples.items()}
            else:
                classes = by_class(self._relation(examples), by)
            found = classify(session, classes, rows, condition(where))
        if save_as is not None:
            with self._writing("save classes") as cursor:
                save(cursor, found, save_as)
        return found

    def features(self, where: Any = None, *, layer: str | None = None) -> Features:
        """The ids of the regions, or of a layer's objects, and a scaled float32 matrix with a row for each."""
        with self._searching() as session:
            rows = Rows(REGIONS, []) if layer is None else self._objects_in(layer)
            return features(session, rows.meeting(*condition(where)))

    def dissolve(self, query: Any, *, outlines: bool = True) -> Results:
        """Join the regions of a query that touch and whose other columns are equal: those, region_ids, area_m2 and outline.

        Objects join too, and what overlaps counts once.
        The outline is WKB, in longitude and latitude, or in a photo's pixels. It takes most of the time.
        """
        from ..ground.dissolve import dissolve

        with self._own_cursor() as cursor, interruptible(self._connection, cursor):
            return Results(self._connection, dissolve(cursor, self._relation(query), outlines), "", "dissolve")

    def near_duplicates(self, *, where: Any = None, max_distance: float | None = None) -> Results:
        """Groups of copies of one photo, as (group_id, image_id, path, distance), each with the one to keep first.

        The others show nothing that the first lacks. The distance is to the first, and is 0 only for an identical file.
        A group counts if any of its images meets `where`.
        """
        from ..duplicates.groups import near_duplicates

        most = 1 if max_distance is None else amount("max_distance", max_distance)
        with self._own_cursor() as cursor, interruptible(cursor), plain_errors():
            return Results(
                self._connection, near_duplicates(cursor, condition(where, images_of=cursor), most), "", "thumbnails"
            )
