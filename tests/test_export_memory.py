"""A whole export runs under a low memory limit, which nothing else may notice."""

import duckdb
import pytest
from helpers import column, one

from regionsql.db import housekeeping
from regionsql.exchange import folder

LIMIT = "SELECT current_setting('memory_limit')"


@pytest.fixture
def limits(monkeypatch):
    """The limit under which each try writes the regions."""
    seen, write_table = [], folder.write_table

    def watched(connection, table, *others, **options):
        if table == "regions":
            seen.append(one(connection, LIMIT))
        write_table(connection, table, *others, **options)

    monkeypatch.setattr(folder, "write_table", watched)
    return seen


def test_the_limit_is_low_only_meanwhile(editable, tmp_path, limits):
    editable.execute("SET threads = 2; CREATE TABLE mine AS SELECT -range AS n FROM range(300000)")
    usual = one(editable, LIMIT)
    editable.export(tmp_path / "out")
    assert (limits, one(editable, LIMIT)) == (["122.0 MiB"], usual)
    assert column(duckdb, f"FROM '{tmp_path}/out/mine.parquet'") == column(editable, "FROM mine")


def test_a_limit_of_the_users_stays(editable, tmp_path, limits):
    editable.execute("SET memory_limit = '1GiB'").export(tmp_path / "out")
    assert limits == [one(editable, LIMIT)] == ["1.0 GiB"]


def test_another_cursor_is_never_short_of_memory(editable, tmp_path, limits):
    with editable.cursor() as other:
        editable.export(tmp_path / "out")
        assert limits == [one(other, LIMIT)]


@pytest.mark.parametrize("theirs", [None, "1.0 GiB"])
def test_nor_is_one_that_is_opened_meanwhile(editable, tmp_path, monkeypatch, theirs):
    usual, seen = one(editable, LIMIT), []

    def meanwhile(*arguments, **options):
        if not seen:
            with editable.cursor() as other:
                seen.append(one(other, LIMIT))
                other.execute(f"SET memory_limit = '{theirs}'" if theirs else "SELECT 1")

    monkeypatch.setattr(folder, "write_table", meanwhile)
    editable.export(tmp_path / "out")
    assert (seen, one(editable, LIMIT)) == ([usual], theirs or usual)


def test_a_limit_that_ctrl_c_left_low_is_restored_by_the_next_query(editable, tmp_path, monkeypatch):
    def pressed(connection):
        raise KeyboardInterrupt

    usual = one(editable, LIMIT)
    monkeypatch.setattr(housekeeping, "restore_memory_limit", pressed)
    with pytest.raises(KeyboardInterrupt):
        editable.export(tmp_path / "out")
    assert one(editable._connection, LIMIT) != usual
    assert one(editable, LIMIT) == usual


def test_the_limit_is_restored_where_another_database_is_in_use(editable, tmp_path):
    usual = one(editable, LIMIT)
    editable.execute(f"ATTACH '{tmp_path}/other.duckdb'; USE other")
    housekeeping.drop_cached_blocks(editable._connection, own_connections=1)
    assert one(editable._connection, LIMIT) == usual


def test_rows_too_large_for_the_limit_are_written_without_it(editable, tmp_path, limits):
    editable.execute("SET threads = 1; UPDATE previews SET thumbnail = repeat('x', 80000000)::BLOB WHERE image_id = 1")
    editable.execute("CHECKPOINT").export(tmp_path / "out")
    assert limits == ["61.0 MiB", one(editable, LIMIT)]
    assert one(duckdb, f"SELECT max(octet_length(thumbnail)) FROM '{tmp_path}/out/previews.parquet'") == 80_000_000
