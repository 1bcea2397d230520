"""Where images lay before their folders went out of reach.

A backup that is ingested while its original is unplugged cannot be told from a move, and takes the ids.
This is how the original gets them back.
"""

from duckdb import DuckDBPyConnection

from ..format.layout import Layout

_MOVES = "(SELECT unnest($origins::VARCHAR[]) AS origin, unnest($targets::VARCHAR[]) AS target)"


def holders(connection: DuckDBPyConnection) -> dict[str, str]:
    """By former path, first homes first: the path that its rows have now."""
    table = Layout.of(connection).table("former_paths")
    found = f"SELECT former.path, images.path FROM {table} former JOIN images USING (image_id) ORDER BY former.step, image_id"
    return dict(connection.execute(found).fetchall())


def record(connection: DuckDBPyConnection, moves: dict[str, str], unreachable: list[str]) -> None:
    """Call this before the rows move. `unreachable` lists the origins whose files may still exist."""
    table = Layout.of(connection).name("former_paths")
    moving = f"""SELECT min(image_id) AS image_id, origin, target
        FROM (SELECT image_id, path FROM images) JOIN {_MOVES} ON path = origin WHERE origin != target GROUP BY ALL"""
    values = {"origins": list(moves), "targets": list(moves.values())}
    connection.execute(
        f"""INSERT INTO {table} (image_id, path, step)
        SELECT image_id, origin, coalesce(max(step), 0) + 1 FROM ({moving}) LEFT JOIN {table} USING (image_id)
        WHERE origin IN (SELECT unnest($unreachable::VARCHAR[])) GROUP BY image_id, origin""",
        values | {"unreachable": unreachable},
    )
    # An image that is back at a home has no claim on the places where it stayed meanwhile.
    connection.execute(
        f"""DELETE FROM {table} USING (
            SELECT image_id AS returned, step AS home FROM ({moving}) JOIN {table} USING (image_id) WHERE path = target
        ) WHERE image_id = returned AND step >= home""",
        values,
    )
