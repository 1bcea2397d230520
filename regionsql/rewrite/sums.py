"""Reading an expression as a weighted sum of distances from rows to constants, or to what an outer query lends."""

from typing import NamedTuple

from ..index.unsuited import Unsuited
from ..udfs.cues import REGION_CUES, SCENE_COLOR, SCENE_MEANING, Cue
from ..udfs.cues.graph import Graph
from ..udfs.cues.spectrum import SPECTRUM_ALONE
from ..udfs.tables import OBJECTS, REGIONS, Table
from .scope import Scope, Source
from .tree import Node, arguments, is_number, name_of, references, walk


class NotASum(Unsuited):
    def __init__(self) -> None:
        super().__init__("it is not a weighted sum of distances")


def _by_column() -> dict[tuple[str | None, Table | None, str], Cue]:
    return {
        (cue.function, cue.table, cue.columns[0]): cue
        for cue in (*REGION_CUES, SPECTRUM_ALONE, SCENE_COLOR, SCENE_MEANING, Graph())
    }


def distance_names() -> set[str]:
    return {"region_dist", *(function for function, _, _ in _by_column() if function)}


def has_distance(node: object) -> bool:
    names = distance_names()
    return any(name_of(each) in names for each in walk(node))


class Call(NamedTuple):
    """A distance from a source's rows to a constant. `cue` is None for `region_dist`. Numbers are literals or parameters."""

    source: Source
    scope: Scope
    cue: Cue | None
    constant: Node
    weights: dict[str, Node]
    factors: tuple[Node, ...] = ()
    divisors: tuple[Node, ...] = ()


class Sum(NamedTuple):
    """`scopes` are the SELECTs that it passes through, from the outermost to that of its sources."""

    calls: list[Call]
    scopes: list[Scope]

    @property
    def is_per_row(self) -> bool:
        return bool(references([call.constant for call in self.calls]))

    def same(self, other: "Sum") -> bool:
        def meaning(call: Call) -> object:
            return call.source, call.cue and call.cue.name, *call[3:]

        return list(map(meaning, self.calls)) == list(map(meaning, other.calls))


def read_sum(node: Node, scope: Scope, per_row: bool = False) -> Sum:
    """Raises Unsuited for anything else. The least of a group's sums counts as one.

    With `per_row`, a constant may name the columns of an outer query.
    """
    node = scope.unaliased(node)
    name = name_of(node) if node["class"] == "FUNCTION" else ""
    operands = arguments(node) if name else []
    if name in distance_names():
        return Sum([read_call(node, scope, per_row)], [scope])
    if name == "min" and len(operands) == 1:
        return read_sum(operands[0], scope, per_row)
    if name == "+" and len(operands) == 2:
        left, right = (read_sum(each, scope, per_row) for each in operands)
        if left.scopes != right.scopes:
            raise Unsuited("it adds distances from two different subqueries")
        return Sum(left.calls + right.calls, left.scopes)
    if name in ("*", "/") and len(operands) == 2:
        rest, number = operands[::-1] if name == "*" and is_number(operands[0]) else operands
        if is_number(number):
            found, side = read_sum(rest, scope, per_row), "factors" if name == "*" else "divisors"
            scaled = [call._replace(**{side: (*getattr(call, side), number)}) for call in found.calls]  # type: ignore[arg-type]
            return found._replace(calls=scaled)
    if (
        (read := scope.column(node))
        and (inner := read[0].inner)
        and read[0].is_kept
        and (item := inner.output(read[1]))
    ):
        found = read_sum(item, inner)
        return found._replace(scopes=[scope, *found.scopes])
    raise NotASum


def read_call(node: Node, scope: Scope, per_row: bool = False) -> Call:
    name, operands = name_of(node), arguments(node)
    named = [each for each in node["arguments"] if each["name"]]
    weights = {each["name"].lower(): {**each["expression"], "alias": ""} for each in named}
    if len(operands) != 2 or len(weights) != len(named) or not all(map(is_number, weights.values())):
        raise Unsuited(f"the weights of {name} are not plain numbers")
    for row, constant in (operands, operands[::-1]):
        if any(not per_row or scope.may_name(each) for each in references(constant)):
            continue
        source, column = (scope.row(row), "") if name == "region_dist" else scope.column(row) or (None, "")
        table = (source.base if per_row else source).table if source else None
        cue = _by_column().get((name, REGIONS if table == OBJECTS else table, column))
        if source and (cue or (name == "region_dist" and table in (REGIONS, OBJECTS))):
            if not source.is_kept:
                raise Unsuited(f"{source.alias} is on the far side of an outer join, or in an unusual one")
            return Call(source, scope, cue, constant, weights)
    raise Unsuited(f"{name} is not from the rows of regions, objects or images to a constant")
