"""Large libraries, grown from real regions with seeded shifts and noise.

Each grown image is a real photo's, with its colours shifted as a whole, by region and by shade,
and with noise on its shares, textures and geometry. No pixels lie behind it.
"""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import embedded
from harness import WORKERS

import regionsql
from regionsql.format.additions import added_columns
from regionsql.udfs.arrow import ADCS, GRAPH, MEANING, matrix, signatures
from regionsql.udfs.describe.recount import self_terms_and_sketches
from regionsql.udfs.values import CUES, OBJECT_LABELS, SKETCH_SIZE, TURNLESS_CUES
from regionsql.udfs.weights import COLOR_STEPS

SOURCES, QUERIES = ("corel", "ucmerced", "msrc/images"), "bsds/images"
EDGES = """INSERT INTO edges SELECT image_id, a.region_id, b.region_id, 1, 0, 0, 0
    FROM (SELECT image_id, region_id, unnest(neighbors) AS label FROM regions ANTI JOIN edges USING (image_id)) a
    JOIN regions b USING (image_id, label)"""
# An object's id is its region's plus this.
SHIFT = 10**8
COPIES = f"""INSERT INTO objects BY NAME SELECT * REPLACE (region_id + {SHIFT} AS region_id, label + {OBJECT_LABELS} AS label),
    'grown' AS layer, 0.9 AS score, false AS iscrowd,
    {{x: 0, y: 0, width: 60, height: 60, pixels: 3600, edges: flatten([[61 * n, 61 * n + 60] FOR n IN range(60)])}} AS object_mask,
    {{encloses: [], encloses_across: [], enclosed_across: []}} AS object_links, {{by_hand: false}} AS as_given FROM regions;
    INSERT INTO object_layers VALUES ('grown', 1, NULL, []); UPDATE regionsql_library SET next_region_id = {2 * SHIFT}"""
SPECTRA = """UPDATE images SET band_names = ['blue', 'green', 'red', 'nir', 'swir1', 'swir2'];
    UPDATE regions SET spectrum = {mean: [abs(x) FOR x IN adcs.sketch[:6]], std: [x / 20 FOR x IN texture.cues[:6]]}"""


def _lists(rows: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1], rows.ravel())


def _bytes(rows: np.ndarray) -> pa.Array:
    return _lists(np.rint(rows).clip(0, 255).astype(np.uint8))


def _variant(regions: pa.Table, images: pa.Table, random: np.random.Generator) -> tuple[pa.Table, pa.Table]:
    """Every source image once more, changed."""
    owners = np.unique(regions["image_id"], return_inverse=True)[1]
    firsts = np.searchsorted(owners, np.arange(len(images) + 1))
    adcs, texture = regions["adcs"].combine_chunks(), regions["texture"].combine_chunks()
    offsets, columns, _ = signatures(adcs.field("shades"), adcs.field("self"))
    shades, counts = np.column_stack(columns).astype(float), np.diff(offsets)
    shifts = random.normal(0, 5, (len(images), 3))[owners] + random.normal(0, 3, (len(regions), 3))
    shades[:, :3] = (shades[:, :3] + np.repeat(shifts, counts, axis=0) + random.normal(0, 1.5, (len(shades), 3))).round(
        1
    )
    shares = shades[:, 3] * random.lognormal(0, 0.2, len(shades))
    steps = np.floor(10_000 * shares / np.repeat(np.add.reduceat(shares, offsets[:-1]), counts))
    steps[offsets[:-1]] += 10_000 - np.add.reduceat(steps, offsets[:-1])
    shades[:, 3] = steps / 10_000
    selves, sketches = self_terms_and_sketches(shades.astype(np.float32), offsets)
    sketches = sketches.astype(np.float32)
    structs = pa.StructArray.from_arrays(list(shades.T.astype(np.float32)), ["l", "u", "v", "share"])
    drift = random.normal(0, 3, (len(images), CUES))
    cues = matrix(texture.field("cues"), CUES, "") + drift[owners] + random.normal(0, 3, (len(regions), CUES))
    changed = {
        "adcs": pa.StructArray.from_arrays(
            [pa.ListArray.from_arrays(offsets, structs), selves, _lists(sketches)], fields=ADCS
        ),
        "texture": pa.StructArray.from_arrays([texture.field("mcm"), _bytes(cues)], ["mcm", "cues"]),
        "area": (regions["area"].to_numpy() * random.lognormal(0, 0.15, len(regions))).clip(0.01, 1).round(6),
        **{
            axis: (regions[axis].to_numpy() + random.normal(0, 0.04, len(regions))).clip(0, 1).round(6)
            for axis in ("cx", "cy")
        },
    }
    for name, column in changed.items():
        regions = regions.set_column(regions.column_names.index(name), name, pa.array(column))

    graph = images["graph"].combine_chunks()
    label, weight, x, y, old_colors, _ = graph.field("nodes").flatten().flatten()
    colors = 128 + COLOR_STEPS * sketches
    areas = changed["area"] / np.add.reduceat(changed["area"], firsts[:-1])[owners]
    moved = np.add.reduceat(areas[:, None] * (colors - matrix(old_colors, SKETCH_SIZE, "")), firsts[:-1])
    nodes = pa.StructArray.from_arrays(
        [label, weight, x, y, _bytes(colors), _bytes(cues[:, :TURNLESS_CUES])], fields=GRAPH["nodes"].type.value_type
    )
    whole = [
        _bytes(matrix(graph.field("color"), SKETCH_SIZE, "") + moved),
        _bytes(matrix(graph.field("texture"), TURNLESS_CUES, "") + drift[:, :TURNLESS_CUES]),
    ]
    graph = pa.StructArray.from_arrays([*whole, pa.ListArray.from_arrays(firsts, nodes)], fields=GRAPH)
    return regions, images.set_column(images.column_names.index("graph"), "graph", graph)


def grow(data: Path, path: Path, size: int, with_previews: bool = False) -> None:
    """A library of `size` regions. Its first 100 images are real, and none of the rest comes from them."""
    with regionsql.connect() as source:
        source.ingest([data / name for name in SOURCES], workers=WORKERS, progress=False)
        regions, images, previews = (
            source.sql(f"FROM {table} ORDER BY 1").to_arrow_table() for table in ("regions", "images", "previews")
        )
    random = np.random.default_rng(0)
    with regionsql.connect(path) as db:
        db.execute("SET enable_progress_bar = false").ingest(data / QUERIES, workers=WORKERS, progress=False)
        db.register("old_previews", previews)
        [(count, scenes)] = db.execute("SELECT count(*), max(image_id) FROM regions").fetchall()
        while count < size:
            batch = [_variant(regions, images, random) for _ in range(min(20, 1 + (size - count) // len(regions)))]
            db.begin()
            for new_regions, new_images in batch:
                db.register("new_regions", new_regions.slice(0, max(size - count, 0)))
                db.register("new_images", new_images)
                db.execute(
                    f"INSERT INTO regions SELECT * REPLACE (region_id + {count} AS region_id, "
                    f"image_id + {scenes} AS image_id) FROM new_regions"
                )
                db.execute(
                    f"INSERT INTO images SELECT * REPLACE (image_id + {scenes} AS image_id, "
                    f"path || '.{scenes}' AS path, content_hash || '.{scenes}' AS content_hash) "
                    "FROM new_images WHERE image_id <= (SELECT max(image_id) FROM new_regions)"
                )
                if with_previews:
                    db.execute(
                        f"INSERT INTO previews SELECT * REPLACE (image_id + {scenes} AS image_id) "
                        "FROM old_previews WHERE image_id <= (SELECT max(image_id) FROM new_regions)"
                    )
                count, scenes = count + len(regions), scenes + len(images)
            db.commit()
        db.execute(f"UPDATE regionsql_library SET next_region_id = {count + 1}, next_image_id = {scenes + 1}")
        db.execute(EDGES)
        if not with_previews:  # It takes a minute, and nothing that draws needs it.
            db.execute(f"UPDATE images SET scene_adcs = {added_columns()['scene_adcs'].fill}")


def grown(data: Path, folder: Path, size: int, with_previews: bool = False) -> Path:
    """The library of that size in a folder, grown if need be."""
    folder.mkdir(exist_ok=True)
    if not (library := folder / f"{size}{'-previews' * with_previews}.duckdb").exists():
        grow(data, library, size, with_previews)
    return library


def with_objects(data: Path, folder: Path, size: int) -> Path:
    """A grown library in which each region is copied as an object, with a square for its mask."""
    if not (library := folder / f"{size}-objects.duckdb").exists():
        with regionsql.connect(shutil.copy(grown(data, folder, size), library)) as db:
            db.execute(COPIES)
    return library


def with_spectra(data: Path, folder: Path, size: int) -> Path:
    """A grown library in which each region has a spectrum of six bands, made from its colour and texture."""
    if not (library := folder / f"{size}-spectra.duckdb").exists():
        with regionsql.connect(shutil.copy(grown(data, folder, size), library)) as db:
            db.execute(SPECTRA)
    return library


def _copy_with_meaning(plain: regionsql.Library, source: regionsql.Library, db: regionsql.Library, table: str) -> None:
    """Each row takes the embedding of one of the source's, with noise."""
    columns = {"regions": ["meaning", "subject"], "images": ["scene_meaning"]}[table]
    real = source.sql(f"SELECT {', '.join(columns)} FROM {table}").to_arrow_table()
    model, lists, best = real[0].combine_chunks().flatten()
    vectors, random = matrix(lists, len(lists[0]), ""), np.random.default_rng(0)
    for batch in plain.sql(f"SELECT * EXCLUDE ({', '.join(columns)}) FROM {table}").to_arrow_reader(122_880):
        rows = random.integers(len(real), size=len(batch))
        noisy = vectors[rows].clip(-123, 123) + random.integers(-4, 5, (len(rows), vectors.shape[1]), np.int8)
        meaning = pa.StructArray.from_arrays([model.take(rows), _lists(noisy), best.take(rows)], fields=MEANING)
        others = [real[name].take(rows) for name in columns[1:]]
        new = pa.table([*batch.columns, meaning, *others], names=[*batch.schema.names, *columns])
        db.register("new_rows", new).execute(f"INSERT INTO {table} BY NAME FROM new_rows")


def grown_with_meaning(data: Path, folder: Path, size: int) -> Path:
    """The same, with the embeddings of the regions and photos of `corel`, repeated with noise."""
    if (library := folder / f"{size}-meaning.duckdb").exists():
        return library
    with embedded(data, folder, "corel") as source, regionsql.connect(library) as db:
        for table in ("meaning_model", "phrases"):
            db.from_arrow(source.table(table).to_arrow_table()).insert_into(table)
        with regionsql.connect(grown(data, folder, size), read_only=True) as plain:
            for table in ("ingest_settings", "previews"):
                db.from_arrow(plain.table(table).to_arrow_table()).insert_into(table)
            for table in ("images", "regions"):
                _copy_with_meaning(plain, source, db, table)
        db.execute("UPDATE regionsql_library SET next_region_id = 1e9, next_image_id = 1e9")
    return library
