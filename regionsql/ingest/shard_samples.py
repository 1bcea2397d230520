"""A WebDataset sample's other files, `.cls`, `.txt` and `.json`, as columns of `dataset_rows`."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..annotations.text import storable
from ..errors import ImageError
from ..udfs.files.addresses import scrubbed
from ..udfs.files.paths import is_zip, split_member
from ..udfs.files.stores import CONNECTIONS
from ..udfs.files.virtual import VirtualFile
from ..work.ahead import read_ahead
from .dataset_rows import paths_with_rows, store_reported
from .report import Report

# By an image's path, its sample's other files by their suffixes.
Samples = dict[str, dict[str, VirtualFile]]

_SUFFIXES = ("cls", "txt", "json")
_LARGEST = 2**20


def samples_among(images: Collection[str], files: Mapping[str, VirtualFile]) -> Samples:
    """A sample's files share their names up to the first dot. In a shard most images have some."""
    found: Samples = {}
    for path in images:
        folder, _, name = path.rpartition("/")
        others = {suffix: files.get(f"{folder}/{name.partition('.')[0]}.{suffix}") for suffix in _SUFFIXES}
        if own := {suffix: file for suffix, file in others.items() if file and file.size <= _LARGEST}:
            found[path] = own
    is_shard = 2 * len(found) > len(images) and not is_zip(split_member(next(iter(found)))[0])
    return found if is_shard else {}


def _texts(sample: dict[str, VirtualFile]) -> dict[str, str] | ImageError | OSError:
    try:
        contents = {suffix: file.fetched().read() for suffix, file in sample.items()}
    except (ImageError, OSError) as error:
        return error
    texts = {suffix: each.decode("utf-8-sig", "replace").strip() for suffix, each in contents.items()}
    with suppress(KeyError, ValueError, RecursionError):  # An escaped slash would hide a URL.
        texts["json"] = json.dumps(json.loads(texts["json"]), ensure_ascii=False)
    return {suffix: storable(scrubbed(text)) for suffix, text in texts.items()}


def _table(rows: list[dict[str, str]]) -> pa.Table:
    columns = {suffix: pa.array([row.get(suffix) for row in rows], pa.string()) for suffix in _SUFFIXES}
    with suppress(pa.ArrowInvalid):
        columns["cls"] = columns["cls"].cast(pa.int64())
    return pa.table({suffix: column for suffix, column in columns.items() if column.null_count < len(rows)})


def store_samples(connection: DuckDBPyConnection, samples: Samples, changed: Collection[str], report: Report) -> None:
    """For the images that have no row yet, or whose shard has changed."""
    done = paths_with_rows(connection) if samples else set()
    by_shard = defaultdict(list)
    for path in samples:
        if path not in report.errors and (path in changed or path not in done):
            by_shard[split_member(path)[0]].append(path)
    for shard, paths in by_shard.items():
        rows = {}
        for path, texts in read_ahead(lambda path: _texts(samples[path]), paths, CONNECTIONS):
            if isinstance(texts, dict):
                rows[path] = texts
            else:
                report.warn(path, f"its sample's other files cannot be read: {texts}")
        if rows:
            store_reported(connection, [[path] for path in rows], _table(list(rows.values())), shard, report)
