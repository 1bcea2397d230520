"""Whatever happens to the files, in any order, each tag stays on its photo and on its part of it.

The model keeps, beside each file's pixels, a map of the tagged parts that goes through the same edits.
"""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from edits import NAMES, RETOUCHINGS, cropped, photo
from helpers import column, one
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from PIL import Image, ImageOps

import regionsql

SIZES = st.sampled_from([(160, 120), (333, 500), (641, 427), (301, 301), (1203, 801), (900, 350)])
PICKS = st.integers(0, 99)
MOVES = {
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "mirrored": ImageOps.mirror,
    "resized": lambda image: image.resize((image.width * 4 // 5, image.height * 4 // 5)),
    "cropped": cropped(0.06, 0.01, 0, 0.04),
    "saved again": lambda image: image,
}
TONES = {name: RETOUCHINGS[name] for name in ("brighter", "grey", "watermarked")}


@dataclass
class Photo:
    """`parts` has a mask for each tag on a region, and None for one on the whole."""

    name: str
    pixels: Image.Image
    parts: dict[str, Image.Image | None]
    image_id: int | None = None


def mean_colors(image, labels):
    return [image[labels == label].mean(axis=0) + 1 for label in range(labels.max() + 1)]


class Lifetime(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.files, self.unused, self.count = Path(tempfile.mkdtemp()).resolve(), {}, list(NAMES), 0
        self.db, self.tags, self.noted = regionsql.connect(), set(), 0
        self.db.execute("ALTER TABLE regions ADD note TEXT; CREATE TABLE links (sky_region_id BIGINT, tag TEXT)")

    def teardown(self):
        self.db.close()
        shutil.rmtree(self.folder)

    def fresh_name(self):
        self.count += 1
        return f"n{self.count}"

    def pick(self, number):
        return sorted(self.files)[number % len(self.files)]

    def put(self, path, each):
        path.parent.mkdir(exist_ok=True)
        each.pixels.save(path, quality=85)
        self.files[path] = each

    def new_photo(self, size):
        name = self.unused.pop()
        return Photo(name, ImageOps.fit(photo(name), size), {})

    def ingest(self, **options):
        assert self.db.ingest(self.folder, workers=0, **options).errors == {}

    @initialize(sizes=st.lists(SIZES, min_size=2, max_size=2))
    def start(self, sizes):
        for place, size in enumerate(sizes):
            self.put(self.folder / f"{self.fresh_name()}.jpg", self.new_photo(size))
            self.ingest()
            self.tag(place, place)

    @rule(file=PICKS, region=PICKS)
    def tag(self, file, region):
        each, image_id = self.files[path := self.pick(file)], self.db.image_id(path)
        ids = column(self.db, "SELECT region_id FROM regions WHERE image_id = ? ORDER BY label", [image_id])
        part, whole, label = self.fresh_name(), self.fresh_name(), region % len(ids)
        self.db.tag([ids[label]], part), self.db.tag([image_id], whole, images=True)
        self.db.execute("UPDATE regions SET note = concat(note, '.') WHERE region_id = ?", [ids[label]])
        self.db.execute("INSERT INTO links VALUES (?, ?)", [ids[label], part])
        each.parts |= {part: Image.fromarray(np.uint8(self.db.labels(image_id) == label) * 255), whole: None}
        each.image_id, self.tags, self.noted = image_id, self.tags | {part, whole}, self.noted + 1

    @rule(file=PICKS, edit=st.sampled_from([*MOVES, *TONES]), to=st.sampled_from([None, None, "same name", "new name"]))
    def edit(self, file, edit, to):
        each = self.files.pop(path := self.pick(file))
        each.pixels = (MOVES | TONES)[edit](each.pixels)
        if edit in MOVES:
            each.parts = {tag: mask and MOVES[edit](mask) for tag, mask in each.parts.items()}
        path.unlink()
        if to:
            path = self.folder / self.fresh_name() / (path.name if to == "same name" else f"{self.fresh_name()}.jpg")
        self.put(path, each)
        self.ingest()

    @rule(file=PICKS)
    def move(self, file):
        old, new = self.pick(file), self.folder / f"{self.fresh_name()}.jpg"
        self.files[old.rename(new)] = self.files.pop(old)
        self.ingest()

    @precondition(lambda self: self.unused)
    @rule(file=PICKS, size=SIZES)
    def save_another_over(self, file, size):
        self.put(self.pick(file), self.new_photo(size))
        self.ingest()

    @precondition(lambda self: len(self.files) > 1)
    @rule(file=PICKS, by_moving_another=st.booleans())
    def delete(self, file, by_moving_another):
        del self.files[path := self.pick(file)]
        path.unlink()
        if by_moving_another:
            self.files[path] = self.files.pop(other := self.pick(file))
            other.rename(path)
        self.ingest()

    @rule()
    def rescan(self):
        self.ingest(rescan=True)

    @rule()
    def prune(self):
        self.db.prune()

    @rule()
    def embed(self):
        self.db.embed(mean_colors)

    @precondition(lambda self: self.unused)
    @rule(size=SIZES)
    def merge_into_another(self, size):
        self.put(path := self.folder / f"{self.fresh_name()}.jpg", self.new_photo(size))
        with self.db as old, tempfile.TemporaryDirectory() as scratch:
            self.db = regionsql.connect()
            self.db.ingest(path, workers=0)
            self.db.merge(old.export(Path(scratch, "export")))
        for path, each in self.files.items():
            each.image_id = self.db.image_id(path) if each.image_id else None

    @invariant()
    def nothing_is_lost(self):
        assert set(column(self.db, "SELECT tag FROM region_tags")) == self.tags
        assert one(self.db, "SELECT coalesce(sum(len(note)), 0) FROM regions") == self.noted
        linked = "SELECT count(*) FROM links JOIN region_tags USING (tag) WHERE region_id = sky_region_id"
        assert one(self.db, linked) == self.noted

    @invariant()
    def tags_are_on_their_parts(self):
        found = """SELECT tag, image_id, label, missing
            FROM region_tags JOIN images USING (image_id) LEFT JOIN regions USING (image_id, region_id)"""
        rows = {tag: rest for tag, *rest in self.db.execute(found).fetchall()}
        for path, each in self.files.items():
            assert each.image_id in (None, self.db.image_id(path))
            for tag, mask in each.parts.items():
                image_id, label, missing = rows.pop(tag)
                there = mask and np.asarray(mask) > 127
                if missing:
                    assert mask and there.mean() < 0.02, "only a part that was cropped away is set aside"
                else:
                    assert image_id == each.image_id
                    assert not mask or (self.db.labels(image_id)[there] == label).mean() > 0.7
        assert all(missing for *_, missing in rows.values())

    @rule()
    def check(self):
        assert self.db.check() == []


TestLifetime = seed(17)(Lifetime).TestCase
TestLifetime.settings = settings(
    max_examples=8, stateful_step_count=14, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
