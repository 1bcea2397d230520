"""A VRT, cut down to what reaches no network and runs no code. This module imports no decoder.

GDAL never gets the file itself, since its parser may read other things in it than ours. It gets this tree, written anew.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..errors import ImageError
from .formats import VRT_START, check_bands

# All in lower case, since GDAL ignores it.
_FILE_NAMES = frozenset({"sourcefilename", "sourcedataset"})
_ELEMENTS = _FILE_NAMES | frozenset(
    """vrtdataset srs geotransform gcplist gcp vrtrasterband maskband overview overviewlist description unittype offset
    scale nodatavalue hidenodatavalue colorinterp colortable entry
    simplesource complexsource averagedsource nodatafrommasksource kernelfilteredsource sourceband sourceproperties
    srcrect dstrect nodata usemaskband scaleoffset scaleratio colortablecomponent exponent srcmin srcmax dstmin dstmax
    lut maskvaluethreshold remappedvalue kernel size coefs openoptions ooi
    imageoffset pixeloffset lineoffset byteorder
    pixelfunctiontype pixelfunctionlanguage pixelfunctionarguments sourcetransfertype skipnoncontributingsources
    blockxsize blockysize gdalwarpoptions warpmemorylimit resamplealg workingdatatype option options transformer
    approxtransformer maxerror maxerrorforward maxerrorreverse basetransformer genimgprojtransformer srcgeotransform
    srcinvgeotransform dstgeotransform dstinvgeotransform reprojecttransformer reprojectiontransformer sourcesrs targetsrs
    srcgcptransformer srctpstransformer gcptransformer tpstransformer order reversed refine minimumgcps tolerance
    bandlist bandmapping srcnodatareal srcnodataimag dstnodatareal dstnodataimag srcalphaband dstalphaband cutline
    cutlineblenddist srcovrlevel
    pansharpeningoptions algorithm algorithmoptions weights resampling numthreads bitdepth spatialextentadjustment
    panchroband spectralband""".split()  # noqa: SIM905
)
# GDAL takes an attribute wherever it looks for an element of that name.
_ATTRIBUTES = frozenset(
    """rasterxsize rasterysize subclass datatype band blockxsize blockysize dataaxistosrsaxismapping coordinateepoch
    projection id info pixel line x y z gcpz c1 c2 c3 c4 relativetovrt shared resampling xoff yoff xsize ysize normalized
    key name src dst dstband clip""".split()  # noqa: SIM905
)
_SUBCLASSES = frozenset(
    """vrtwarpeddataset vrtpansharpeneddataset vrtsourcedrasterband vrtderivedrasterband vrtrawrasterband
    vrtwarpedrasterband vrtpansharpenedrasterband""".split()  # noqa: SIM905
)
_UNUSED = frozenset({"histograms", "gdalrasterattributetable", "categorynames"})
# Other domains may name files: overviews, sources, and arrays of positions.
_DOMAINS = ("", "IMAGERY", "IMAGE_STRUCTURE")
_REMOTE = re.compile(r"://|/vsi", re.IGNORECASE)
# A virtual file system, another machine's share, or a description in place of a name.
_NO_PLAIN_PATH = re.compile(r"/vsi|[/\\]{2}|<", re.IGNORECASE)
# That of a driver or an address, unless a file has this name, as one with a time in it may. GDAL gets its folder before it.
_PREFIX = re.compile(r"\w{2,}:")
# Closing a database would drop our own lock on it.
_DATABASES = (".duckdb", ".db", ".wal")


class VrtSource(NamedTuple):
    """`bare_length` is the number of bytes that a band takes straight from the file, with no driver."""

    file: Path
    bare_length: int | None


def is_vrt(path: Path) -> bool:
    """A .vrt may describe vector layers instead."""
    if path.suffix.lower() != ".vrt" or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(VRT_START.search(file.read(4096)))


class Vrt:
    def __init__(self, path: Path) -> None:
        self._folder, self._named = path.resolve().parent, list[tuple[Element, VrtSource]]()
        try:
            # Older programs wrote descriptions in their system's own encoding.
            self._root = ElementTree.fromstring(path.read_bytes().decode("utf-8-sig", "replace").lstrip())
            check_bands(len(self._root.findall("VRTRasterBand")))
            self._check(self._root)
        except (ElementTree.ParseError, RecursionError, ValueError) as error:
            raise ImageError(f"is a damaged VRT: {error}") from None

    @property
    def sources(self) -> list[VrtSource]:
        return [source for _, source in self._named]

    def written(self, name_of: Callable[[VrtSource], str], is_relative: bool = False) -> bytes:
        for element, source in self._named:
            element.text, element.attrib = name_of(source), {"relativeToVRT": str(int(is_relative))}
        return ElementTree.tostring(self._root, "unicode").encode()

    def _check(self, element: Element) -> None:
        name, text = element.tag.lower(), (element.text or "").strip()
        if name == "pixelfunctioncode" or (name == "pixelfunctionlanguage" and text.upper() != "C"):
            raise ImageError("is a VRT with a pixel function in Python, and no code in a file is run")
        if name not in _ELEMENTS:
            raise _not_allowed(f"<{element.tag}>")
        # The arguments of GDAL's own pixel functions are numbers under any name.
        if name != "pixelfunctionarguments":
            _check_attributes(element)
        if name != "description" and name not in _FILE_NAMES and _REMOTE.search(text):
            raise _not_local(text)
        for child in list(element):
            child.tail, kind = None, child.tag.lower()
            if kind in _UNUSED or (kind == "metadata" and child.get("domain", "") not in _DOMAINS):
                element.remove(child)
            elif kind == "metadata":
                _keep_only_items(child)
            else:
                self._check(child)
            if kind in _FILE_NAMES:
                del child[:]
                self._named.append((child, VrtSource(self._file(child.text or ""), self._bare_length(element))))

    def _file(self, name: str) -> Path:
        """A relative name counts from the VRT's folder, since ingest must not depend on where it is run."""
        file = self._folder / (name := name.strip())
        if _NO_PLAIN_PATH.match(name) or os.path.normpath(file).startswith("/vsi") or file.suffix in _DATABASES:
            raise _not_local(name)
        if _PREFIX.match(name) and not os.path.isfile(file):  # noqa: PTH113
            raise _not_local(name)
        return file

    def _bare_length(self, band: Element) -> int | None:
        said = {key.lower(): value for key, value in (*((each.tag, each.text or "") for each in band), *band.items())}
        if band.tag.lower() != "vrtrasterband" or said.get("subclass", "").lower() != "vrtrawrasterband":
            return None
        width, height = (int(self._root.get(each, 1)) for each in ("rasterXSize", "rasterYSize"))
        sample = int(re.sub(r"\D", "", said.get("datatype", "")) or 8) // 8
        across = int(said.get("pixeloffset", sample))
        down = int(said.get("lineoffset", across * width))
        return int(said.get("imageoffset", 0)) + max(across * (width - 1), 0) + max(down * (height - 1), 0) + sample


def _check_attributes(element: Element) -> None:
    for key, value in list(element.items()):
        if key.startswith("{"):  # Of another namespace, such as a schema's address.
            del element.attrib[key]
        elif _REMOTE.search(value):
            raise _not_local(value)
        elif key.lower() not in _ATTRIBUTES or (key.lower() == "subclass" and value.lower() not in _SUBCLASSES):
            raise _not_allowed(f'{key}="{value:.60}"')


def _keep_only_items(metadata: Element) -> None:
    items = [(each.get("key", ""), each.text) for each in metadata.findall("MDI")]
    domain = metadata.get("domain", "")
    metadata.clear()
    metadata.set("domain", domain)
    for key, text in items:
        ElementTree.SubElement(metadata, "MDI", key=key).text = text


def _not_allowed(what: str) -> ImageError:
    return ImageError(f"is a VRT with {what}, which is not among the parts known to be safe: convert it to a GeoTIFF")


def _not_local(name: str) -> ImageError:
    return ImageError(
        f"is a VRT that names {name:.200}, which is not a local raster file. No VRT may reach the network"
    )
