"""The pieces of `region_dist` and `similar_regions` that come from the list of cues."""

from collections.abc import Mapping, Sequence

from ..udfs.arrow import sql_type
from ..udfs.cues import COLOR, MEANING, SPECTRUM, Cue
from ..udfs.functions import SUMMED_CUES, SUMMED_ROW


def _struct(values: Mapping[str, str]) -> str:
    """SQL for a row that has these values, by paths such as "adcs.shades"."""
    columns: dict[str, dict[str, str]] = {}
    for path, value in values.items():
        column, _, rest = path.partition(".")
        columns.setdefault(column, {})[rest] = value
    return "{" + ", ".join(f"{name}: {inner.get('') or _struct(inner)}" for name, inner in columns.items()) + "}"


def _flat(path: str, side: str) -> str:
    return f"_rq_{side}_{path.replace('.', '_')}"


def _weighted(cue: Cue, term: str) -> str:
    return f"_rq_weighted('{cue.name}', {cue.name}, {term})"


def cue_constants(cues: Sequence[Cue]) -> dict[str, str]:
    # A search reads single fields, since DuckDB then scans those alone.
    fields = {path: cue for cue in cues for path in cue.fields}

    def bound(cue: Cue) -> str:
        sql = cue.bound_sql("_rq_row.{}".format, "_rq_query.{}".format)
        for path in sorted(fields, key=len, reverse=True):
            sql = sql.replace(f"_rq_row.{path}", _flat(path, "row")).replace(f"_rq_query.{path}", _flat(path, "query"))
        return f"CASE WHEN {cue.name} > 0 THEN {cue.name} * ({sql}) ELSE 0 END"

    return {
        "weight_parameters": ", ".join(f"{cue.name} := {cue.weight}" for cue in cues),
        "weight_arguments": ", ".join(f"{cue.name} := {cue.name}" for cue in cues),
        "weight_names": ", ".join(cue.name for cue in cues),
        "weight_total": " + ".join(cue.name for cue in cues),
        "weighted_terms": " + ".join(_weighted(cue, cue.term_sql("a", "b")) for cue in cues),
        "other_bounds": " + ".join(bound(cue) for cue in cues if cue is not COLOR),
        "row_fields": ", ".join(
            f"{cue.field_sql('_rq_t', path)} AS {_flat(path, 'row')}" for path, cue in fields.items()
        ),
        "query_fields": ", ".join(
            f"{cue.field_sql('_rq_q', path)} AS {_flat(path, 'query')}" for path, cue in fields.items()
        ),
        "row_struct": _struct({path: _flat(path, "row") for path in fields}),
        "query_struct": _struct({path: _flat(path, "query") for path in fields}),
        "field_comments": "\n".join(
            f"COMMENT ON COLUMN $private._rq_region_fields.{_flat(path, 'row')} IS '{path}';" for path in fields
        ),
    }


def kernel_constants(cues: Sequence[Cue]) -> dict[str, str]:
    """For `schema/attached/region_dist.sql`."""
    fields = {path: cue for cue in SUMMED_CUES for path in cue.fields}
    weighed = {path: f"CASE WHEN {cue.name} != 0 THEN a.{path} END" for path, cue in fields.items()}
    others = [cue for cue in cues if cue not in (*SUMMED_CUES, MEANING, SPECTRUM)]
    return {
        "summed_type": sql_type(SUMMED_ROW),
        "weighed_fields": _struct(weighed | {"area": "a.area"}),  # Its area tells whether a row is NULL.
        "needed_fields": _struct({path: f"_rq_b.{path}" for path in fields}),
        "checked_weights": ", ".join(f"{cue.name}: {_weighted(cue, '1')}" for cue in SUMMED_CUES),
        "other_terms": "".join(f" + {_weighted(cue, cue.term_sql('a', 'b'))}" for cue in others),
    }
