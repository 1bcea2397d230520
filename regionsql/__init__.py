"""Search inside images, in SQL."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# In a checkout, udfs/ lies beside this package, and the link to it is a plain file where git makes no links.
if not (Path(__file__).parent / "udfs").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

from .errors import ArgumentError, ImageError, LibraryError, ModelError, RegionSQLError

if TYPE_CHECKING:
    from .draw.shades import Palette
    from .ingest.report import Report
    from .library import Library, connect
    from .macros.extension import build_extension
    from .macros.registration import register
    from .search.parts import Part
    from .search.results import Results
    from .search.text import Text
    from .udfs.cues import weights

__all__ = [
    "ArgumentError",
    "ImageError",
    "Library",
    "LibraryError",
    "ModelError",
    "Palette",
    "Part",
    "RegionSQLError",
    "Report",
    "Results",
    "Text",
    "build_extension",
    "connect",
    "register",
    "weights",
]

# Loaded on first use, so that an ingest worker starts without DuckDB and Arrow.
_HOMES = {
    "Library": ".library",
    "build_extension": ".macros.extension",
    "connect": ".library",
    "register": ".macros.registration",
    "Report": ".ingest.report",
    "Palette": ".draw.shades",
    "Part": ".search.parts",
    "Results": ".search.results",
    "Text": ".search.text",
    "weights": ".udfs.cues",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("regionsql")
    if name not in _HOMES:
        raise AttributeError(f"module 'regionsql' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
