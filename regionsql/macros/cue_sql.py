"""The pieces of `region_dist` and `similar_regions` that come from the list of cues."""

from collections.abc import Sequence

from ..udfs.cues import COLOR, Cue


def cue_constants(cues: Sequence[Cue]) -> dict[str, str]:
    # A search reads single fields, since DuckDB then scans those alone.
    fields = {path: cue for cue in cues for path in cue.fields}

    def flat(path: str, prefix: str) -> str:
        return f"_rq_{prefix}_{path.replace('.', '_')}"

    def struct(prefix: str) -> str:
        columns: dict[str, list[str]] = {}
        for path in fields:
            columns.setdefault(path.partition(".")[0], []).append(path)

        def value(paths: list[str]) -> str:
            inner = ", ".join(f"{path.partition('.')[2]}: {flat(path, prefix)}" for path in paths)
            return f"{{{inner}}}" if "." in paths[0] else flat(paths[0], prefix)

        return "{" + ", ".join(f"{column}: {value(paths)}" for column, paths in columns.items()) + "}"

    def bound(cue: Cue) -> str:
        sql = cue.bound_sql("_rq_row.{}".format, "_rq_query.{}".format)
        for path in sorted(fields, key=len, reverse=True):
            sql = sql.replace(f"_rq_row.{path}", flat(path, "row")).replace(f"_rq_query.{path}", flat(path, "query"))
        return f"CASE WHEN {cue.name} > 0 THEN {cue.name} * ({sql}) ELSE 0 END"

    def term(cue: Cue) -> str:
        return f"_rq_weighted('{cue.name}', {cue.name}, {cue.term_sql('a', 'b')})"

    return {
        "weight_parameters": ", ".join(f"{cue.name} := {cue.weight}" for cue in cues),
        "weight_arguments": ", ".join(f"{cue.name} := {cue.name}" for cue in cues),
        "weight_names": ", ".join(cue.name for cue in cues),
        "weight_total": " + ".join(cue.name for cue in cues),
        "weighted_terms": " + ".join(map(term, cues)),
        "other_bounds": " + ".join(bound(cue) for cue in cues if cue is not COLOR),
        "row_fields": ", ".join(
            f"{cue.field_sql('_rq_t', path)} AS {flat(path, 'row')}" for path, cue in fields.items()
        ),
        "query_fields": ", ".join(
            f"{cue.field_sql('_rq_q', path)} AS {flat(path, 'query')}" for path, cue in fields.items()
        ),
        "row_struct": struct("row"),
        "query_struct": struct("query"),
        "field_comments": "\n".join(
            f"COMMENT ON COLUMN $private._rq_region_fields.{flat(path, 'row')} IS '{path}';" for path in fields
        ),
    }
