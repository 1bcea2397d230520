"""All that a photo and its side files say, and which of them counts where they differ."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..errors import ImageError
from ..udfs.imaging.opening import binary_file, reading_errors
from ..udfs.values import Source
from .containers import blocks_in
from .facts import MAX_BYTES, Facts, check_size, first_said, pooled
from .iptc import facts_of_iptc
from .packet import Packet
from .side_names import Kind, SideFile, split_path
from .takeout import facts_of_takeout
from .xmp import facts_of_xmp

# The `x:xmptk` of a side file that we made. Any program that writes to it puts its own name there.
TOOLKIT = "regionsql"


class Read(NamedTuple):
    facts: Facts
    # A line for each thing that could not be read.
    faults: tuple[str, ...] = ()
    # False where a later try may do better.
    is_lasting: bool = True


def read_embedded(source: Source) -> Read:
    """XMP goes before IPTC, which cuts its fields short. What comes before any damage still counts."""
    xmp, iptc, fault = [], [], None
    try:
        with reading_errors(), binary_file(source) as file:
            for kind, block in blocks_in(file):
                if kind == "iptc":
                    iptc += [facts_of_iptc(block)] if block else []
                elif block.strip(b"\0 \r\n"):
                    try:
                        xmp.append(facts_of_xmp(Packet(block, is_embedded=True)))
                    except ImageError as error:
                        fault = error
    except ImageError as error:
        fault = error
    faults = (f"the XMP or IPTC in it was not read: {fault}",) if fault else ()
    return Read(first_said([*xmp, *iptc]), faults, not fault or fault.lasting)


def content_of(source: Source) -> bytes:
    """Of a side file."""
    with reading_errors(), binary_file(source) as file:
        check_size(len(content := file.read(MAX_BYTES + 1)))
    return content


def with_side_files(embedded: Read, sides: Iterable[SideFile], files: Mapping[str, Source]) -> Read:
    """A photo tool's side file overrules the photo, as it does in that tool.

    One that only we have written holds the tags, and a copy of the rest that may be out of date. So it overrules nothing.
    """
    said, ours = defaultdict[Kind, list[Facts]](list), list[Facts]()
    faults, is_lasting = list(embedded.faults), embedded.is_lasting
    for path, kind in sides:
        try:
            if kind is Kind.TAKEOUT:
                said[kind].append(facts_of_takeout(content_of(files[path])))
            else:
                packet = Packet(content_of(files[path]))
                is_ours = packet.root.attributes.get("x:xmptk") == TOOLKIT and kind is not Kind.RAWS
                (ours if is_ours else said[kind]).append(facts_of_xmp(packet))
        except ImageError as error:
            faults.append(f"its side file {split_path(path)[1]} was not read: {error}")
            is_lasting &= error.lasting
    theirs = pooled([*said[Kind.OWN], *said[Kind.STEM], *said[Kind.VERSION]])
    own = pooled([first_said([embedded.facts, *said[Kind.RAWS]]), *ours])
    return Read(first_said([theirs, own, *said[Kind.TAKEOUT]]), tuple(faults), is_lasting)
