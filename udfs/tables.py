"""The tables that can be searched."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    """It prints as its name. `noun` is the word for one row, and also the macro that looks one up by its `key`."""

    name: str
    noun: str = field(compare=False)
    key: str = field(compare=False)
    # What it costs to bound a row's distance, where a region costs 1.
    cost: int = field(compare=False)
    # SQL for its rows, in a library where its name will not do. `Layout` fills this in.
    stand_in: str | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def rows(self) -> str:
        return self.stand_in or self.name

    @property
    def source(self) -> str:
        """For FROM, under its name."""
        return f"{self.stand_in} AS {self.name}" if self.stand_in else self.name

    @property
    def is_joint(self) -> bool:
        """Whether it has both regions and objects, under the name of regions."""
        return self.name == "regions" and bool(self.stand_in)

    @property
    def is_within_images(self) -> bool:
        return self.key != "image_id"


REGIONS = Table("regions", "region", "region_id", cost=1)
OBJECTS = Table("objects", "object", "region_id", cost=1)
IMAGES = Table("images", "image", "image_id", cost=10)
TABLES = {table.name: table for table in (REGIONS, OBJECTS, IMAGES)}
