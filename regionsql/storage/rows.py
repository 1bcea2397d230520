"""Adding, copying and deleting an image's rows across the tables. The caller holds the transaction."""

from collections.abc import Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..udfs.arrow import EDGE, GROUND, IMAGE, REGION
from ..udfs.values import Analysis, Row
from .layout import Layout
from .statements import literal, registered, scalar

IMAGE_TABLES = ("images", "regions", "edges", "previews")

_ID = pa.field("image_id", pa.int64())
FILE = pa.schema(
    [
        ("path", pa.string()),
        ("file_size", pa.int64()),
        ("modified_ns", pa.int64()),
        ("content_hash", pa.string()),
        ("mask_hash", pa.string()),
        ("side_hash", pa.string()),
        ("missing", pa.bool_()),
    ]
)
_SCHEMAS = {
    "images": pa.schema([_ID, *FILE, *IMAGE]),
    "regions": pa.schema([_ID, ("region_id", pa.int64()), *REGION, *GROUND]),
    "edges": pa.schema([_ID, *EDGE]),
    "previews": pa.schema([_ID, ("label_map", pa.binary()), ("thumbnail", pa.binary())]),
}


def _take_ids(connection: DuckDBPyConnection, images: int, regions: int) -> tuple[int, int]:
    """The first of so many new image ids, and of so many new region ids."""
    return connection.execute(
        f"""UPDATE regionsql_library
        SET next_image_id = next_image_id + {images}, next_region_id = next_region_id + {regions}
        RETURNING next_image_id - {images}, next_region_id - {regions}"""
    ).fetchall()[0]


def insert_images(connection: DuckDBPyConnection, images: Sequence[tuple[Row, Analysis]]) -> int:
    """Store analyses, each with the FILE columns of its file. Gives the number of regions."""
    count = sum(len(analysis.regions) for _, analysis in images)
    first_image, region_id = _take_ids(connection, len(images), count)
    layout = Layout.of(connection)
    rows: dict[str, list[Row]] = {table: [] for table in IMAGE_TABLES}
    for image_id, (file, analysis) in enumerate(images, first_image):
        ids = {region["label"]: number for number, region in enumerate(analysis.regions, region_id)}
        region_id += len(ids)
        key = {"image_id": image_id}
        rows["images"].append(key | file | analysis.image)
        rows["regions"] += [key | region | {"region_id": ids[region["label"]]} for region in analysis.regions]
        rows["edges"] += [key | edge | {"src": ids[edge["src"]], "dst": ids[edge["dst"]]} for edge in analysis.edges]
        rows["previews"].append(key | analysis.previews)
    for table, schema in _SCHEMAS.items():
        with registered(connection, "_rq_new", pa.Table.from_struct_array(pa.array(rows[table], pa.struct(schema)))):
            columns = ", ".join(f"{name} AS {layout.name(name)}" for name in schema.names)
            connection.execute(f"INSERT INTO {table} BY NAME SELECT {columns} FROM _rq_new")
    return count


def copy_images(connection: DuckDBPyConnection, wanted: str, prefix: str = "") -> tuple[int, int]:
    """Copy images under new ids, from the tables whose names start with `prefix`.

    The query `wanted` gives `old_id`, a sort key `place`, and the FILE columns of each copy.
    Gives the numbers of images and of regions.
    """
    connection.execute(
        f"CREATE TEMP TABLE _rq_image_ids AS SELECT *, row_number() OVER (ORDER BY place, old_id) - 1 AS image_rank "
        f"FROM ({wanted})"
    )
    connection.execute(
        f"""CREATE TEMP TABLE _rq_region_ids AS
        SELECT image_rank, region_id AS old_region,
            row_number() OVER (ORDER BY image_rank, region_id) - 1 AS region_rank
        FROM _rq_image_ids JOIN {prefix}regions ON image_id = old_id"""
    )
    images, regions = (scalar(connection, f"SELECT count(*) FROM _rq_{kind}_ids") for kind in ("image", "region"))
    first_image, first_region = _take_ids(connection, images, regions)

    def copy(table: str, new: dict[str, str], joins: str, order: str) -> None:
        new = {"image_id": f"{first_image} + ids.image_rank", **new}
        columns = [f"{new.get(name, f'source.{name}')} AS {name}" for name in _SCHEMAS[table].names]
        connection.execute(
            f"INSERT INTO {table} BY NAME SELECT {', '.join(columns)} "
            f"FROM {prefix}{table} source {joins} ORDER BY {order}"
        )

    by_image = "JOIN _rq_image_ids ids ON source.image_id = ids.old_id"
    copy("images", {name: f"ids.{name}" for name in FILE.names}, by_image, "ids.image_rank")
    copy("previews", {}, by_image, "ids.image_rank")
    copy(
        "regions",
        {"region_id": f"{first_region} + ids.region_rank"},
        "JOIN _rq_region_ids ids ON source.region_id = ids.old_region",
        "ids.region_rank",
    )
    copy(
        "edges",
        {"src": f"{first_region} + ids.region_rank", "dst": f"{first_region} + other.region_rank"},
        """JOIN _rq_region_ids ids ON source.src = ids.old_region
        JOIN _rq_region_ids other ON source.dst = other.old_region AND other.image_rank = ids.image_rank""",
        "ids.region_rank, other.region_rank",
    )
    connection.execute("DROP TABLE _rq_image_ids; DROP TABLE _rq_region_ids")
    return images, regions


def delete_files(connection: DuckDBPyConnection, paths: list[str]) -> None:
    if not paths:
        return
    found = connection.execute("SELECT image_id FROM images WHERE path IN (SELECT unnest(?))", [paths]).fetchall()
    if ids := [image_id for (image_id,) in found]:
        for table in IMAGE_TABLES:
            connection.execute(f"DELETE FROM {table} WHERE image_id IN (SELECT unnest({literal(ids)}))")
