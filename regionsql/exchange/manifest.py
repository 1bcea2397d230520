"""What an export says about users' tables, columns and other objects, which Parquet alone cannot hold."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..errors import LibraryError
from ..storage.theirs import Table

FILE_NAME = "regionsql_manifest.json"


class Column(NamedTuple):
    name: str
    type: str
    default: str | None = None
    comment: str | None = None
    nullable: bool = True
    generated: bool = False
    # "images" or "regions", if it holds their ids.
    points_at: str | None = None


class ForeignKey(NamedTuple):
    """`table` lies in the schema of the table that has the key."""

    columns: list[str]
    table: str
    referenced: list[str]


class UserTable(NamedTuple):
    schema: str
    name: str
    file: str
    sql: str
    comment: str | None
    columns: list[Column]
    foreign_keys: list[ForeignKey]

    @property
    def table(self) -> Table:
        return Table(self.schema, self.name)


class Definition(NamedTuple):
    """An object with no rows. `kind` is as `COMMENT ON` has it, such as "VIEW" or "MACRO TABLE"."""

    kind: str
    schema: str
    name: str
    sql: str
    comment: str | None

    def __str__(self) -> str:
        return f"{self.kind.split()[0].lower()} {Table(self.schema, self.name)}"


@dataclass
class Manifest:
    # Each comes after those that it references.
    tables: list[UserTable] = field(default_factory=list)
    # By the usual name of our table.
    added_columns: dict[str, list[Column]] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)

    def json(self) -> str:
        return json.dumps(_with_keys(asdict(self)), indent=1)

    @classmethod
    def of_json(cls, text: str) -> Self:
        stored = json.loads(text)
        return cls(
            [_table(**table) for table in stored["tables"]],
            {table: [Column(**each) for each in added] for table, added in stored["added_columns"].items()},
            [Definition(**each) for each in stored["definitions"]],
        )

    def write(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(self.json(), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.of_json((folder / FILE_NAME).read_text(encoding="utf-8"))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise LibraryError(f"{folder / FILE_NAME} is damaged: {error}") from None


def _table(columns: list[dict[str, Any]], foreign_keys: list[dict[str, Any]], **others: Any) -> UserTable:
    keys = [ForeignKey(**key) for key in foreign_keys]
    return UserTable(columns=[Column(**each) for each in columns], foreign_keys=keys, **others)


def _with_keys(value: Any) -> Any:
    """Named tuples as dicts, where JSON would make lists of them."""
    if isinstance(value, list):
        return [_with_keys(item) for item in value]
    members = value._asdict() if hasattr(value, "_asdict") else value
    return {key: _with_keys(item) for key, item in members.items()} if isinstance(members, dict) else value
