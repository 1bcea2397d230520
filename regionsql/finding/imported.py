"""Whether a layer has an image's annotations already, and whether they still lead to where its objects are."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from duckdb import DuckDBPyConnection

from ..annotations.objects import Annotation
from ..db.statements import scalar
from ..format.layout import Layout
from ..objects.layers import MOVED_FROM, THINNED, Words, sources, words_of
from ..pixels.identity import pixels_hash
from ..pixels.originals import stored_image
from ..udfs.objects.found import Found
from ..udfs.values import Row
from .digests import Digests, File, folder_digest, name_digest, size_in
from .in_place import are_in_place


class Imported:
    """A layer as it stands. An import that `restores` brings back what the user has removed."""

    def __init__(self, connection: DuckDBPyConnection, layer: str, restores: bool) -> None:
        self._connection, self._layer, self._restores = connection, layer, restores
        self._sources, layout = sources(connection, layer), Layout.of(connection)
        filled = f"SELECT list(DISTINCT image_id) FROM {layout.name('objects')} WHERE layer = ?"
        self._filled = set(scalar(connection, filled, [layer]) or ())
        listed = f"""SELECT path, max(given_id), list(image_id ORDER BY image_id) FROM {layout.name("layer_images")}
            JOIN (SELECT image_id, path, missing FROM images) USING (image_id) WHERE layer = ? AND NOT missing GROUP BY path"""
        # The files that have another name than when they got their annotations, by the id and the name that they had.
        self._renamed: dict[tuple[int | None, str | None], dict[str, Words]] = defaultdict(dict)
        for path, given_id, image_ids in connection.execute(listed, [layer]).fetchall():
            words = self._words(image_ids)[0]
            if words.get("name") != name_digest(path) and not self._is_cleared(image_ids):
                self._renamed[given_id, words.get("name")][path] = words

    def why_anothers(self, file: File, annotation: Annotation, digests: Mapping[str, Digests]) -> str | None:
        """If they are those of a picture that had this name before. `digests` are of all that come with them, by path."""
        own = digests[file.path]
        # One that is found by its very path, as in a results list, is not misled by a name.
        if own.is_empty and (self._filled.isdisjoint(file.image_ids) or annotation.title == file.path):
            return None
        for owner, words in self._renamed.get((annotation.given_id, name_digest(file.path)), {}).items():
            if owner in digests:
                has_lost_them = not digests[owner].are_much_like(words)
            else:
                its_folders = folder_digest(owner), words.get("folder")
                has_lost_them = annotation.given_id is not None or folder_digest(file.path) in its_folders
            if has_lost_them and own.are_much_like(words):
                reason = f"has the name that {owner} had when it got these annotations"
                return f"{reason}, and their objects stay with that{_dropped(own, words)}"
        return None

    def why_outdated(self, file: File, digests: Digests, draw: Callable[[Row], list[Found]]) -> str | None:
        """If they are for the picture as it was before an edit. `draw` gives them on an image as it is now."""
        if digests.is_empty or self._is_cleared(file.image_ids):
            return None
        for words in self._words(file.image_ids):
            if not digests.are_much_like(words):
                continue
            if (MOVED_FROM in words and words[MOVED_FROM] != self._pixels_hash(file)) or size_in(words) != file.size:
                if are_in_place(self._connection, self._layer, file, digests, words, draw):
                    return None
                reason = "has been edited since it got these annotations"
                return f"{reason}, and its objects have moved with it{_dropped(digests, words)}"
        return None

    def has(self, file: File, digests: Digests) -> bool:
        """Ask only if they fit the picture. Objects that have moved were then on one that has since been put back."""
        if self._restores and not digests.is_empty and self._filled.isdisjoint(file.image_ids):
            return False
        name = name_digest(file.path)
        return all(
            digests.are_those_of(words)
            and (not self._restores if THINNED in words else MOVED_FROM not in words and words["name"] == name)
            for words in self._words(file.image_ids)
        )

    def is_put_back(self, file: File, digests: Digests) -> bool:
        """Whether these very annotations come again to objects that edits have moved."""
        tiles = self._words(file.image_ids)
        return all(map(digests.are_those_of, tiles)) and any(MOVED_FROM in words for words in tiles)

    def _pixels_hash(self, file: File) -> str:
        return pixels_hash(stored_image(self._connection, file.image_ids[0]))

    def _is_cleared(self, image_ids: list[int]) -> bool:
        return self._filled.isdisjoint(image_ids) and any(THINNED in words for words in self._words(image_ids))

    def _words(self, image_ids: list[int]) -> list[Words]:
        return [words_of(self._sources.get(each)) for each in image_ids]


def _dropped(digests: Digests, words: Words) -> str:
    return "" if digests.are_those_of(words) else ". What has changed in the annotations was not applied"
