"""Copying images under new ids. The caller holds the transaction."""

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from .rows import FILE, take_ids


def copy_images(connection: DuckDBPyConnection, wanted: str, prefix: str = "") -> tuple[int, int]:
    """Copy images under new ids, from the tables whose names start with `prefix`.

    The query `wanted` gives `old_id`, a sort key `place`, and the FILE columns of each copy.
    Gives the numbers of images and of regions. Objects are not copied.
    """
    connection.execute(
        f"CREATE TEMP TABLE _rq_image_ids AS SELECT *, row_number() OVER (ORDER BY place, old_id) - 1 AS image_rank "
        f"FROM ({wanted})"
    )
    connection.execute(
        f"""CREATE TEMP TABLE _rq_region_ids AS
        SELECT image_rank, region_id AS old_region,
            row_number() OVER (ORDER BY image_rank, region_id) - 1 AS region_rank
        FROM _rq_image_ids JOIN (SELECT image_id, region_id FROM {prefix}regions) ON image_id = old_id"""
    )
    images, regions = (scalar(connection, f"SELECT count(*) FROM _rq_{kind}_ids") for kind in ("image", "region"))
    first_image, first_region = take_ids(connection, images, regions)
    layout = Layout.of(connection)

    def copy(table: str, new: dict[str, str], joins: str, order: str) -> None:
        new = {"image_id": f"{first_image} + ids.image_rank", **new}
        stored = {name: layout.name(name) for name in layout.columns(table)}
        columns = [f"{new.get(name, f'source.{here}')} AS {here}" for name, here in stored.items()]
        connection.execute(
            f"INSERT INTO {table} BY NAME SELECT {', '.join(columns)} "
            f"FROM {prefix}{table} source {joins} ORDER BY {order}"
        )

    by_image = "JOIN _rq_image_ids ids ON source.image_id = ids.old_id"
    copy("images", {name: f"ids.{name}" for name in FILE.names}, by_image, "ids.image_rank")
    copy("previews", {}, by_image, "ids.image_rank")
    copy(
        "regions",
        {"region_id": f"{first_region} + ids.region_rank", "tile_frame": "NULL"},  # `stitch` fills it in.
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
