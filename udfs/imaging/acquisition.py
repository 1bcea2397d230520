"""When a raster's ground was seen. TIFF's own DateTime is not that, but when the file was written."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

# Without their underscores, and the most exact first.
_TAGS = """ACQUISITIONDATETIME ACQUISITIONTIME SENSINGTIME DATATAKE1DATATAKESENSINGSTART PRODUCTSTARTTIME
    ACQUISITIONSTARTTIME ACQUISITIONDATE DATEACQUIRED SENSINGDATE EXIFDATETIMEORIGINAL""".split()  # noqa: SIM905
_DAY = re.compile(r"^(\d{4})[:/.](\d\d)[:/.](\d\d)")
# What GDAL makes of a vendor's date that it cannot read.
_UNKNOWN = datetime(1970, 1, 1)


def acquired_at(dataset: Any) -> datetime | None:
    """In UTC, where the file names a time zone."""
    domains = (dataset.tags(1), dataset.tags(), dataset.tags(ns="ENVI"), dataset.tags(ns="IMAGERY"))
    said = {re.sub(r"[\W_]", "", name).upper(): value for tags in domains for name, value in tags.items()}
    for name in filter(said.__contains__, _TAGS):
        with suppress(ValueError, OverflowError):
            # A scene that was joined from several lists the time of each.
            time = datetime.fromisoformat(_DAY.sub(r"\1-\2-\3", said[name].split(";")[0].strip("{}\"' ")))
            if time != _UNKNOWN:
                return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    return None
