"""The tables that can be searched."""

from typing import NamedTuple


class Table(NamedTuple):
    """It prints as its name. `noun` is the word for one row, and also the macro that looks one up by its `key`."""

    name: str
    noun: str
    key: str
    # What it costs to bound a row's distance, where a region costs 1.
    cost: int

    def __str__(self) -> str:
        return self.name


REGIONS = Table("regions", "region", "region_id", cost=1)
IMAGES = Table("images", "image", "image_id", cost=10)
TABLES = {table.name: table for table in (REGIONS, IMAGES)}
