"""The page's filters, as SQL conditions. What the user typed goes in only as literals."""

from datetime import date

from .. import ArgumentError, Library
from ..db.statements import literal
from ..search.described import has_keyword, rated, says
from ..udfs.values import Row


def contains(value: str, text: object) -> str:
    """In any case, and with either kind of slash."""
    plain = literal(str(text).strip().replace("\\", "/"))
    return f"contains(lower(nfc_normalize(replace({value}, '\\', '/'))), lower(nfc_normalize({plain})))"


def _day(text: object) -> str:
    try:
        return f"DATE '{date.fromisoformat(str(text))}'"
    except ValueError:
        raise ArgumentError(f"a date reads as 2024-05-31, not {text!r:.40}") from None


def conditions(db: Library, filters: Row, of_regions: bool) -> list[str]:
    """A region has its own tags and those of its whole image. An image has those of any of its regions too."""
    found = (
        [contains("regexp_replace(images.path, '[^/\\\\]*$', '')", filters["folder"])] if filters.get("folder") else []
    )
    found += [
        f"images.taken_at::DATE {sign} {_day(filters[end])}"
        for end, sign in (("from", ">="), ("to", "<="))
        if filters.get(end)
    ]
    found += (
        [{"hide": "NOT images.missing", "only": "images.missing"}[filters["missing"]]] if filters.get("missing") else []
    )
    found += [
        condition(db.source("xmp"), str(filters[name]))
        for name, condition in (("says", says), ("keyword", has_keyword), ("rating", rated))
        if filters.get(name) not in (None, "")
    ]
    if filters.get("tag"):
        tagged = f"FROM {db.source('region_tags')} WHERE tag = {literal(str(filters['tag']))}"
        if of_regions:
            found.append(
                f"regions.region_id IN (SELECT region_id {tagged}) OR image_id IN (SELECT image_id {tagged} AND region_id IS NULL)"
            )
        else:
            found.append(f"image_id IN (SELECT image_id {tagged})")
    return found


def joined(found: list[str]) -> str | None:
    return found[0] if len(found) == 1 else " AND ".join(f"({each})" for each in found) or None
