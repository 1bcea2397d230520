"""Where the SQL is kept."""

from pathlib import Path

from ..udfs import values

SCHEMA = Path(values.__file__).resolve().parents[1] / "schema"


def migrations() -> list[Path]:
    """Migration n takes a library from format n − 1 to format n."""
    return sorted((SCHEMA / "migrations").glob("*.sql"))
