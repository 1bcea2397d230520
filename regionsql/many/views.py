"""The views that stand for the tables: each library's rows in the current format, under distinct ids.

Their columns are all qualified, since a macro that reads a view fails on a bare name that is also one of its parameters.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from ..db.statements import identifier, literal, scalar
from ..db.tokens import called_in
from ..db.types import INTEGERS, items_of
from ..errors import LibraryError
from ..exchange.definitions import Definitions
from ..exchange.ids import renumbered
from ..exchange.manifest import Column, Manifest, UserTable
from ..format.additions import added_columns, added_tables
from ..format.joined import HIDDEN_IMAGES, HIDDEN_REGIONS, LIBRARY, OWN_ID, SCHEMA, SPAN, own_view
from ..storage.theirs import KEYS
from ..udfs.names import path_to_text
from .seams import FRAME, FRAMES, LINKS, LOST_EDGES, NEW_EDGES, stitch_libraries
from .sources import Source

# These hold a few rows, which are worked out as in a merge and stay tables.
SMALL_TABLES = ("regionsql_library", "ingest_settings", "meaning_model", "object_layers")
# The tables that are about no image. Of the rows that agree in this column, the first library's counts.
_FIRST_BY = {"ingest_errors": "path"} | {
    name: next(iter(table.types)) for name, table in added_tables().items() if "image_id" not in table.types
}
# What picks out a row. Those of one column are looked up in each library's own view.
KEYED = {
    "images": ["image_id"],
    "previews": ["image_id"],
    "regions": ["region_id"],
    "objects": ["region_id"],
    "edges": ["src", "dst"],
}
_IDS = {"image_id": "images", "region_id": "regions", "src": "regions", "dst": "regions"}
# The fields that hold lists of ids.
_LISTS = {"tile_frame": ("touching", "nearby"), "object_links": ("encloses_across", "enclosed_across")}
_MAPS = {"images": HIDDEN_IMAGES, "regions": HIDDEN_REGIONS}
# A file that failed in one library may have rows in another.
_UNSOLVED = f"ANTI JOIN main.images _rq_i ON _rq_i.path = _rq_t.path AND _rq_i.image_id // {SPAN} != _rq_number"


class _Branch(NamedTuple):
    """One library's part of a view. `values` are by their columns' quoted names."""

    values: dict[str, str]
    rows: str
    ctes: str = ""

    def sql(self, *more: str) -> str:
        items = ", ".join([*(f"{value} AS {name}" for name, value in self.values.items()), *more])
        return f"({f'WITH {self.ctes} ' * bool(self.ctes)}SELECT {items} FROM {self.rows})"


def _shifted(name: str, value: str, offset: int) -> str:
    """One of our columns."""
    if offset and name in _IDS:
        return f"{value} + {offset}"
    if not offset or name not in _LISTS:
        return value
    fields = [f"{field} := list_transform({value}.{field}, lambda _rq_id: _rq_id + {offset})" for field in _LISTS[name]]
    if name == "tile_frame":  # A surface goes by the negated id of an image.
        fields.append(f"id := {value}.id - {offset}")
    return f"CASE WHEN {value} IS NOT NULL THEN struct_update({value}, {', '.join(fields)}) END"


def _wide(column: Column) -> Column:
    """With a type that holds the ids of any library."""
    kind, depth = items_of(column.type)
    if not column.points_at or kind not in (*INTEGERS, "float", "decimal"):
        return column
    return column._replace(type=("BIGINT" if kind in INTEGERS else "DOUBLE") + "[]" * depth)


def _absent(column: Column) -> str:
    """A user's column, in a library that is without it. A default that calls a function could differ at each reading."""
    is_constant = column.default and not (called_in(column.default) - {"cast"} or "current_" in column.default.lower())
    return f"CAST({column.default if is_constant else 'NULL'} AS {_wide(column).type})"


class Views:
    """`target` has the tables of all the `sources`, with no rows. `overlapping` are the numbers of those with hidden rows."""

    def __init__(
        self,
        connection: DuckDBPyConnection,
        target: Definitions,
        sources: Sequence[Source],
        overlapping: Container[int],
    ) -> None:
        self._connection, self._target, self._sources, self._overlapping = connection, target, sources, overlapping
        self._stitched: set[int] = set()

    def replace_tables(self, manifest: Manifest) -> None:
        """`manifest` is the target's."""
        listed = "SELECT table_name, comment FROM duckdb_tables() WHERE database_name = current_database() AND schema_name = 'main'"
        comments = dict(self._connection.execute(listed).fetchall())
        ours = [name for name in self._target.layout.tables if name not in SMALL_TABLES]

        def define_ours(names: Sequence[str]) -> None:
            for name in names:
                self._define(name, self._ours(name, manifest.added_columns.get(name, [])), comments[name])

        for name in (*(table.table.sql for table in reversed(manifest.tables)), *ours):
            self._connection.execute(f"DROP TABLE {name}")
        for table in manifest.tables:
            self._define(table.table.sql, self._theirs(table), table.comment)
        define_ours(ours)
        if stitched := stitch_libraries(self._connection):
            self._stitched = stitched
            define_ours(["regions", "objects", "edges"])

    def _define(self, view: str, query: str, comment: str | None = None) -> None:
        self._connection.execute(
            f"CREATE OR REPLACE VIEW {view} AS {query}; COMMENT ON VIEW {view} IS {literal(comment)}"
        )

    def _ours(self, table: str, added: list[Column]) -> str:
        branches = [self._our_branch(source, table, added) for source in self._sources]
        if table in KEYED:
            visible = self._without_hidden(table, branches, added)
            branches = [
                self._with_seams(source, table, each) for source, each in zip(self._sources, visible, strict=True)
            ]
            if table == "edges" and self._stitched:
                own_values = {name: f"edges.{name}" for name in branches[0].values}
                branches.append(
                    _Branch(
                        own_values | {identifier(each.name): _absent(each) for each in added}, f"{NEW_EDGES} AS edges"
                    )
                )
            for source, branch in zip(self._sources, branches, strict=True) if len(KEYED[table]) == 1 else ():
                own = branch.sql(f"{table}.{KEYED[table][0]} AS {OWN_ID}")
                self._define(own_view(table, source.number), own)
        elif table == "region_tags":
            return self._united(branches, may_repeat=bool(self._overlapping))
        elif key := _FIRST_BY.get(table):
            rows = " UNION ALL ".join(branch.sql(f"{number} AS _rq_number") for number, branch in enumerate(branches))
            return f"""SELECT * EXCLUDE (_rq_number) FROM ({rows}) _rq_t {_UNSOLVED * (table == "ingest_errors")}
                QUALIFY _rq_number = min(_rq_number) OVER (PARTITION BY _rq_t.{key})"""
        else:
            branches = list(map(self._visible, self._sources, [table] * len(branches), branches))
        return self._united(branches, may_repeat=False)

    def _our_branch(self, source: Source, table: str, added: list[Column]) -> _Branch:
        values, ctes = {}, self._maps(source) if added or table == "region_tags" else []
        for name in self._target.layout.columns(table):
            if table == "images" and name == LIBRARY:
                value = literal(path_to_text(source.source))
            elif table == "region_tags" and name in KEYS and source.number in self._overlapping:
                value = self._value(source, table, Column(name, "BIGINT", points_at=KEYS[name]))
            else:
                value = _shifted(name, source.value(table, name), source.offset)
            values[identifier(name)] = value
            if (later := added_columns().get(name)) and later.derived and not source.layout.has(name):
                ctes.append(f"regions AS NOT MATERIALIZED (FROM {source.stored('regions')})")
        own = {
            self._target.column_here(table, each).lower(): each for each in source.manifest.added_columns.get(table, [])
        }
        for column in added:
            held = own.get(column.name.lower())
            values[identifier(column.name)] = self._value(source, table, held) if held else _absent(column)
        return self._checked(source, table, _Branch(values, f"{source.stored(table)} AS {table}", ", ".join(ctes)))

    def _theirs(self, table: UserTable) -> str:
        branches, with_unowned = [], 0
        for source in self._sources:
            for own in source.manifest.tables:
                if self._target.table_here(own).sql.lower() == table.table.sql.lower():
                    columns = {each.name.lower(): each for each in own.columns}
                    with_unowned += self._has_unowned_rows(source, own)
                    values = {
                        identifier(each.name): self._value(source, "_rq_t", columns[each.name.lower()])
                        for each in table.columns
                    }
                    branch = _Branch(values, f"{source.rows(own.file)} AS _rq_t", ", ".join(self._maps(source)))
                    branches.append(self._checked(source, own.table, branch))
        return self._united(branches, may_repeat=bool(self._overlapping) or with_unowned > 1)

    def _has_unowned_rows(self, source: Source, table: UserTable) -> bool:
        """Rows with no id that sets them apart from those of other libraries."""
        ids = [each for each in table.columns if each.points_at and _wide(each).type == "BIGINT"]
        is_owned = " OR ".join(f"_rq_t.{identifier(each.name)} > 0" for each in ids) or "false"
        unowned = f"FROM {source.rows(table.file)} _rq_t WHERE ({is_owned}) IS NOT TRUE"
        return scalar(self._connection, f"SELECT EXISTS ({unowned})")

    @staticmethod
    def _united(branches: list[_Branch], may_repeat: bool) -> str:
        """As in a merge, a row is there as often as in the library that has it most often."""
        if not may_repeat or len(branches) == 1:
            return " UNION ALL ".join(branch.sql() for branch in branches)
        names = ", ".join(f"_rq_u.{name}" for name in branches[0].values)
        counted = (
            f"SELECT *, row_number() OVER (PARTITION BY {names}) AS _rq_nth FROM {each.sql()} _rq_u"
            for each in branches
        )
        return f"SELECT {names} FROM ({' UNION '.join(counted)}) _rq_u"

    def _value(self, source: Source, row: str, column: Column) -> str:
        """Of a column that users write. A number that is no id, such as -1, stays as it is."""
        value, wide = f"{row}.{identifier(column.name)}", _wide(column)
        if not column.points_at:
            return value
        if not source.offset:
            return f"CAST({value} AS {wide.type})"
        if wide.type == "BIGINT" and source.number not in self._overlapping:
            return f"CAST({value} AS BIGINT) + if({value} > 0, {source.offset}, 0)"
        return renumbered(value, wide)

    def _maps(self, source: Source) -> list[str]:
        """What `renumbered` reads."""
        ctes = []
        for table, key, held in (("images", "image_id", ["images"]), ("regions", "region_id", ["regions", "objects"])):
            ids = " UNION ALL ".join(f"SELECT _rq_k.{key} AS _rq_id FROM {source.stored(each)} _rq_k" for each in held)
            new = f"_rq_id + {source.offset}"
            ctes.append(
                f"""_rq_map_{table} AS NOT MATERIALIZED (SELECT _rq_id AS old_id, if(same.old_id IS NULL, {new}, same.new_id) AS new_id
                FROM ({ids}) LEFT JOIN {_MAPS[table]} same ON same.old_id = {new})"""
            )
        return ctes if source.offset else []

    def _checked(self, source: Source, table: object, branch: _Branch) -> _Branch:
        """Refuses what is written on a hidden row that nothing stands for."""
        if source.number in self._overlapping and (mapped := [v for v in branch.values.values() if "_rq_map_" in v]):
            try:
                counted = _Branch({f"_rq_{n}": f"count({value})" for n, value in enumerate(mapped)}, *branch[1:])
                self._connection.execute(counted.sql()).fetchall()
            except duckdb.InvalidInputException:
                raise self._homeless(source, table) from None
        return branch

    @staticmethod
    def _homeless(source: Source, table: object) -> LibraryError:
        return LibraryError(
            f"in {source.source}, {table} holds something about a region or object that an earlier library's copy of "
            "the same image is without: name that library first, or merge the two"
        )

    def _visible(self, source: Source, table: str, branch: _Branch) -> _Branch:
        if source.number not in self._overlapping:
            return branch
        rows = (
            f"{branch.rows} ANTI JOIN {HIDDEN_IMAGES} _rq_same ON _rq_same.old_id = {table}.image_id + {source.offset}"
        )
        if table == "edges":
            rows += f" ANTI JOIN {HIDDEN_REGIONS} _rq_far ON _rq_far.old_id = edges.dst + {source.offset}"
        return branch._replace(rows=rows)

    def _with_seams(self, source: Source, table: str, branch: _Branch) -> _Branch:
        if source.number not in self._stitched:
            return branch
        own = {name: branch.values.get(identifier(name)) for name in (*_IDS, "tile_frame")}
        if table == "edges":
            is_lost = f"_rq_lost.src = {own['src']} AND _rq_lost.dst = {own['dst']}"
            return branch._replace(rows=f"{branch.rows} ANTI JOIN {LOST_EDGES} _rq_lost ON {is_lost}")
        fields = [f"{name}: _rq_frame.{name}" for name in FRAME]
        fields += [f"{name}: coalesce(({own['tile_frame']}).{name}, [])" for name in _LISTS["tile_frame"]]
        frame = f"""CASE WHEN _rq_links.region_id IS NOT NULL THEN _rq_links.tile_frame
            WHEN _rq_frame.image_id IS NULL THEN {own["tile_frame"]}
            WHEN _rq_frame.id IS NOT NULL THEN CAST({{{", ".join(fields)}}} AS {added_columns()["tile_frame"].type}) END"""
        rows = f"""{branch.rows} LEFT JOIN {FRAMES} _rq_frame ON _rq_frame.image_id = {own["image_id"]}
            LEFT JOIN {LINKS} _rq_links ON _rq_links.region_id = {own["region_id"]}"""
        return _Branch(branch.values | {identifier("tile_frame"): frame}, rows, branch.ctes)

    def _without_hidden(self, table: str, branches: list[_Branch], added: list[Column]) -> list[_Branch]:
        visible = [self._visible(source, table, each) for source, each in zip(self._sources, branches, strict=True)]
        for number, column in enumerate(added if self._overlapping else ()):
            name, filling = identifier(column.name), f"{SCHEMA}.filling_{table}_{number}"
            if self._gather_values(table, column, branches, filling):
                for branch in visible:
                    is_own = " AND ".join(f"_rq_{key} = {branch.values[identifier(key)]}" for key in KEYED[table])
                    branch.values[name] = (
                        f"coalesce((SELECT _rq_value FROM {filling} WHERE {is_own}), {branch.values[name]})"
                    )
        return visible

    def _gather_values(self, table: str, column: Column, branches: list[_Branch], into: str) -> int:
        """Put into a table what a user's column holds for the images that several libraries have. Gives the count."""
        keys, found = KEYED[table], []
        for source, branch in zip(self._sources, branches, strict=True):
            if (value := branch.values[identifier(column.name)]) != _absent(column):
                values = {f"_rq_{key}": branch.values[identifier(key)] for key in keys} | {"_rq_value": value}
                found.append(branch._replace(values=values).sql(f"{source.number} AS _rq_number"))
        joins = " ".join(
            f"JOIN (FROM {_MAPS[_IDS[key]]} UNION SELECT new_id, new_id FROM {_MAPS[_IDS[key]]}) {key} ON {key}.old_id = _rq_{key}"
            for key in keys
        )
        self._connection.execute(
            f"""CREATE OR REPLACE TABLE {into} AS
            SELECT {", ".join(f"{key}.new_id AS _rq_{key}" for key in keys)}, any_value(_rq_value) AS _rq_value,
                list(DISTINCT _rq_value::VARCHAR) AS _rq_values, max(_rq_number) AS _rq_last
            FROM ({" UNION ALL ".join(found)}) {joins} WHERE _rq_value IS NOT NULL
            GROUP BY {", ".join(f"{key}.new_id" for key in keys)} HAVING _rq_last > _rq_{keys[0]} // {SPAN} OR _rq_{keys[0]} IS NULL"""
        )
        is_lost = " OR ".join(f"_rq_{key} IS NULL" for key in keys)
        for number, key, values, lost in self._connection.execute(
            f"SELECT _rq_last, _rq_{keys[0]}, _rq_values, {is_lost} FROM {into} WHERE {is_lost} OR len(_rq_values) > 1 LIMIT 1"
        ).fetchall():
            if lost:
                raise self._homeless(self._sources[number], f"{table}.{column.name}")
            raise LibraryError(
                f"{self._sources[number].source} and {self._sources[key // SPAN].source} hold the same image, and where "
                f"the second has the {keys[0]} {key % SPAN}, {table}.{column.name} is {values[0]!r:.60} in one and "
                f"{values[1]!r:.60} in another: make them agree, or set one to NULL"
            )
        return scalar(self._connection, f"SELECT count(*) FROM {into}")
