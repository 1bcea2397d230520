"""What the names in one SELECT mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..db.statements import identifier
from ..udfs.tables import TABLES, Table
from .purity import is_aggregate
from .tree import RECURSIVE, Node, column, conjuncts, references, select, walk

# By table: its columns, in lower case.
Catalog = dict[str, set[str]]


@dataclass(eq=False)
class Source:
    """An item of FROM: a table of the library, a SELECT, or something else. `node` is its place in the tree."""

    node: Node
    alias: str
    table_name: str | None
    inner: "Scope | None"
    # False on the far side of an outer join, where to leave a row out could add one to the result.
    is_kept: bool

    @property
    def table(self) -> Table | None:
        """None unless it can be searched."""
        return TABLES.get(self.table_name or "")

    @property
    def base(self) -> "Source":
        """For a SELECT that only keeps some whole rows of one source: that source. Otherwise this one."""
        return self.inner.sources[0] if self.inner and self.inner.is_excerpt else self

    @property
    def searched(self) -> Table:
        assert self.base.table
        return self.base.table

    @property
    def key_sql(self) -> str:
        return f"{identifier(self.alias)}.{self.searched.key}"

    @property
    def id_item(self) -> Node:
        """Its key, for a select list."""
        return column(*filter(None, [self.alias]), self.searched.key, alias="_rq_id")


class Scope:
    def __init__(self, query: Node, ctes: list[Node], whole: "Scopes") -> None:
        """`ctes` are those of the queries around this one that it can see."""
        self.query, self.outer_ctes, self.whole = query, ctes, whole
        self.ctes = [*ctes, *query["cte_map"]["map"]]

    @cached_property
    def sources(self) -> list[Source]:
        return list(self._sources(self.query["from_table"], True))

    def _sources(self, node: Node, is_kept: bool) -> Iterator[Source]:
        if node["type"] == "JOIN" and not node["alias"]:
            is_usual = node["ref_type"] in ("REGULAR", "CROSS", "NATURAL")
            keeps_left = node["join_type"] in ("INNER", "LEFT", "SEMI", "ANTI")
            yield from self._sources(
                node["left"], is_kept and keeps_left and (is_usual or node["ref_type"] == "NEAREST")
            )
            yield from self._sources(node["right"], is_kept and is_usual and node["join_type"] == "INNER")
            return
        name, table, inner = node.get("table_name", "").lower(), None, None
        if node.get("column_name_alias") or node.get("schema_name") or node.get("at_clause"):
            pass
        elif cte := next((each["value"] for each in reversed(self.ctes) if each["key"].lower() == name), None):
            if not cte["aliases"] and self.whole.mentions(name) == 1:
                inner = self.whole.of(cte["query_node"])
        elif node["type"] == "SUBQUERY":
            inner = self.whole.of(node["subquery"]["node"])
        elif name in self.whole.catalog:
            table = name
        yield Source(node, node["alias"] or node.get("table_name", ""), table, inner, is_kept)

    def joins(self) -> Iterator[tuple[Node, list[Source]]]:
        """The inner joins, each with those of its sources whose rows are kept."""
        pending = [self.query["from_table"]]
        while pending:
            if (node := pending.pop())["type"] == "JOIN":
                pending += [node["left"], node["right"]]
                below = {id(each) for each in walk(node)}
                if node["join_type"] == "INNER":
                    yield node, [source for source in self.sources if source.is_kept and id(source.node) in below]

    def conditions(self) -> list[Node]:
        """What every row of FROM must meet: the parts of WHERE, and of the inner joins' ON."""
        on = [part for join, kept in self.joins() if kept for part in conjuncts(join["condition"])]
        return [*conjuncts(self.query["where_clause"]), *on]

    def own_nodes(self) -> list[Node]:
        """Those of the clauses that come after FROM and WHERE."""
        return list(walk([self.query[clause] for clause in ("select_list", "having", "qualify", "modifiers")], False))

    @property
    def is_grouped(self) -> bool:
        has_groups = self.query["group_sets"] or self.query["aggregate_handling"] == "FORCE_AGGREGATES"
        return bool(has_groups) or any(map(is_aggregate, self.own_nodes()))

    @property
    def is_excerpt(self) -> bool:
        """Whether it is SELECT * from one source, with at most a WHERE."""
        item, *others = self.query["select_list"]
        changes = ("columns", "expr", "exclude_list", "qualified_exclude_list", "replace_list", "rename_list")
        clauses = ("modifiers", "having", "qualify")
        is_whole = item["class"] == "STAR" and not others and not any(map(item.get, changes))
        is_whole &= item.get("relation_name", "").lower() in ("", self.sources[0].alias.lower())
        return is_whole and len(self.sources) == 1 and not (any(map(self.query.get, clauses)) or self.is_grouped)

    def standalone(self, query: Node) -> Node:
        """A query with the CTEs that this one can see."""
        return {**query, "cte_map": {"map": self.ctes}}

    def passing_ids(self, source: Source, query: Node | None = None) -> Node:
        """A query for the ids that FROM and WHERE keep: this one's own, or those of a copy that has fewer."""
        clauses = {name: (query or self.query)[name] for name in ("from_table", "where_clause")}
        names = {node["column_names"][0].lower() for node in references(clauses, into_queries=True)}
        items = [item for item in self.query["select_list"] if item["alias"].lower() in names]
        return self.standalone(select([source.id_item, *items], **clauses))

    def may_name(self, reference: Node, sources: list[Source] | None = None) -> bool:
        """Whether it may mean an item of the select list, or something of its sources: all of them, or those given."""
        name, sources = reference["column_names"][0].lower(), self.sources if sources is None else sources
        if name in (source.alias.lower() for source in sources):
            return True
        if reference["column_names"][1:] and name in (source.alias.lower() for source in self.sources):
            return False
        is_item = any(item["alias"].lower() == name for item in self.query["select_list"])
        return is_item or bool(sources and self._may_have(name, sources))

    def item(self, name: str) -> Node | None:
        """The one item of the select list that has this alias."""
        found = [item for item in self.query["select_list"] if item["alias"].lower() == name.lower()]
        return found[0] if len(found) == 1 else None

    def output(self, name: str) -> Node | None:
        """The expression behind a column of this query's result."""
        items = self.query["select_list"]
        named = (item for item in items if (item["alias"] or item.get("column_names", [""])[-1]).lower() == name)
        stars = [item for item in items if item["class"] == "STAR"]
        if not stars:
            return next(named, None)
        if any(star["columns"] or star["replace_list"] or star["rename_list"] for star in stars):
            return None
        # A star may bring a column of the same name.
        if self._may_have(name):
            return None if any(named) else {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [name]}
        return next(named, None)

    def _may_have(self, name: str, sources: list[Source] | None = None) -> list[Source]:
        """The sources that have such a column, or whose columns are not known."""

        def may_have(source: Source) -> bool:
            if source.table_name:
                return name in self.whole.catalog[source.table_name]
            return source.node["type"] != "EMPTY" and (not source.inner or source.inner.may_give(name))

        return list(filter(may_have, sources or self.sources))

    def may_give(self, name: str) -> bool:
        return any(
            bool(item["columns"] or item["rename_list"] or self._may_have(name))
            if item["class"] == "STAR"
            else (item["alias"] or item.get("column_names", [""])[-1]).lower() == name
            for item in self.query["select_list"]
        )

    def column(self, node: Node) -> tuple[Source, str] | None:
        """The one source that a plain reference reads, and its column."""
        if node["class"] != "COLUMN_REF" or len(node["column_names"]) > 2:
            return None
        *qualifier, name = (each.lower() for each in node["column_names"])
        named = [source for source in self.sources if [source.alias.lower()] == qualifier]
        found = self._may_have(name, named) if named or not qualifier else []
        return (found[0], name) if len(found) == 1 else None

    def row(self, node: Node) -> Source | None:
        """The source that a bare name stands for as a whole row."""
        names = [each.lower() for each in node.get("column_names", [])]
        found = [source for source in self.sources if [source.alias.lower()] == names]
        return found[0] if len(found) == 1 and not self._may_have(names[0]) and not self.item(names[0]) else None

    def unaliased(self, node: Node) -> Node:
        """Outside ORDER BY, a name means an item of the select list only if no source has such a column."""
        names = node.get("column_names", [])
        item = self.item(names[0]) if len(names) == 1 and not self._may_have(names[0].lower()) else None
        return item if item and item is not node and item["class"] != "COLUMN_REF" else node

    def ordered(self, node: Node) -> Node:
        """In ORDER BY and DISTINCT ON, an alias comes first, and a number is a place in the select list."""
        items, names = self.query["select_list"], node.get("column_names", [])
        if node["class"] == "CONSTANT" and node["literal"]["kind"] == "INTEGER":
            place = int(node["literal"]["text"])
            is_plain = not any(
                each.get("class") == "STAR" or each.get("function_name") == "unnest" for each in walk(items, False)
            )
            return items[place - 1] if is_plain and 1 <= place <= len(items) else node
        return (self.item(names[0]) if len(names) == 1 else None) or node


class Scopes:
    """Every SELECT in a tree, inner ones first. The step of a recursive CTE is left out: run alone, it would see other rows."""

    def __init__(self, tree: Node, catalog: Catalog) -> None:
        self.catalog = catalog
        self._tables = [node["table_name"].lower() for node in walk(tree) if node.get("type") == "BASE_TABLE"]
        self._by_node: dict[int, Scope] = {}
        self._visit(tree, [])

    def _visit(self, node: object, ctes: list[Node]) -> None:
        if isinstance(node, list):
            for each in node:
                self._visit(each, ctes)
        elif isinstance(node, dict):
            own = node["cte_map"]["map"] if "cte_map" in node else []
            for place, cte in enumerate(own):
                is_recursive = cte["value"]["query_node"]["type"] == RECURSIVE
                self._visit(cte["value"]["query_node"], [*ctes, *own[: place + is_recursive]])
            left_out = ("cte_map", "right") if node.get("type") == RECURSIVE else ("cte_map",)
            self._visit([each for key, each in node.items() if each and key not in left_out], [*ctes, *own])
            if node.get("type") == "SELECT_NODE":
                self._by_node[id(node)] = Scope(node, ctes, self)

    def __iter__(self) -> Iterator[Scope]:
        return iter(self._by_node.values())

    def of(self, query: Node) -> Scope | None:
        return self._by_node.get(id(query))

    def mentions(self, table: str) -> int:
        return self._tables.count(table)
