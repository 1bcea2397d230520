"""Adding keywords to a side file. They are put into its text, so all else in it stays byte for byte."""

import re
from collections.abc import Callable, Iterable, Sequence
from xml.sax.saxutils import escape

from ..errors import ImageError
from .facts import Facts, Keyword, clean, levels
from .packet import NAMESPACES, Node, Packet
from .reading import TOOLKIT
from .xmp import DIGIKAM_TAGS, HIERARCHY, SUBJECT, facts_of_xmp

_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="{NAMESPACES["x"]}" x:xmptk="{TOOLKIT}">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()
_TAG = re.compile(rb"""<(/?[^\s/>]+)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")


def new_side_file(known: Facts) -> bytes:
    """A photo tool takes a side file's word over the photo's, so it starts with what is known. `with_keywords` adds those."""
    content = _EMPTY
    for name, array, value in (
        ("xmp:Rating", None, known.rating),
        ("dc:description", "Alt", known.caption),
        ("dc:creator", "Seq", known.creator),
        ("photoshop:City", None, known.city),
        ("dc:rights", "Alt", known.rights),
    ):
        if value is not None:
            values = str(value).split("; ") if array == "Seq" else [str(value)]
            content = _with_property(Packet(content), name, array, values)
    return content


def lacking(facts: Facts, tags: Sequence[Keyword]) -> list[Keyword]:
    """As in the photo tools, case does not count."""
    had = facts.keywords or ()
    present = {*map(_folded, had), *(_folded([level]) for level in levels(had))}
    return [tag for tag in tags if _folded(tag) not in present]


def with_keywords(content: bytes, tags: Sequence[Keyword], known: Callable[[], Facts]) -> bytes:
    """The very same bytes if it has them all. If it has no keywords yet, it gets the `known` ones too."""
    packet = Packet(content)
    if not (new := lacking(facts := facts_of_xmp(packet), tags)):
        return content
    if (had := facts.keywords) is None:
        new = [*_without_parts(known().keywords or ()), *new]
    content = _with_items(content, SUBJECT, levels(new))
    # darktable and digiKam read only these lists where a file has them.
    if packet.holder(HIERARCHY):
        content = _with_items(content, HIERARCHY, map("|".join, new))
    elif any(len(each) > 1 for each in new):
        content = _with_items(content, HIERARCHY, map("|".join, [*_without_parts(had or ()), *new]))
    if packet.holder(DIGIKAM_TAGS):
        content = _with_items(content, DIGIKAM_TAGS, map("/".join, new))
    Packet(content)  # Nothing is written that cannot be read.
    return content


def _folded(keyword: Iterable[str]) -> Keyword:
    return tuple(level.casefold() for level in keyword)


def _without_parts(keywords: Sequence[Keyword]) -> list[Keyword]:
    """The flat list repeats the levels of the others."""
    parts = {(level,) for each in keywords if len(each) > 1 for level in each}
    return [each for each in keywords if each not in parts]


def _with_items(content: bytes, name: str, values: Iterable[str]) -> bytes:
    packet = Packet(content)
    had = [text for text in packet.texts(name) if clean(text)]
    present = {clean(text).casefold() for text in had}
    if not (new := [value for value in levels([tuple(values)]) if value.casefold() not in present]):
        return content
    holder = packet.holder(name)
    if not holder or not (stored := holder.property(name)):
        return _with_property(packet, name, "Bag", new)
    if array := stored.array():
        return _with_lines(packet, array, _items(_prefix(packet, array), new))
    return _with_property(Packet(_without(packet, holder, stored)), name, "Bag", [*had, *new])


def _items(rdf: str, values: Iterable[str], attributes: str = "") -> list[str]:
    return [f"<{rdf}li{attributes}>{escape(clean(value))}</{rdf}li>" for value in values]


def _with_property(packet: Packet, name: str, array: str | None, values: list[str]) -> bytes:
    if not packet.descriptions:
        rdf = _prefix(packet, packet.rdf)
        packet = Packet(_with_lines(packet, packet.rdf, [f'<{rdf}Description {rdf}about=""/>']))
    prefix, rdf = name.partition(":")[0], _prefix(packet, packet.rdf)
    start, end = f'<{name} xmlns:{prefix}="{NAMESPACES[prefix]}">', f"</{name}>"
    if array is None:
        return _with_lines(packet, packet.descriptions[0], [f"{start}{escape(clean(values[0]))}{end}"])
    items = _items(rdf, values, ' xml:lang="x-default"' * (array == "Alt"))
    lines = [start, f" <{rdf}{array}>", *(f"  {item}" for item in items), f" </{rdf}{array}>", end]
    return _with_lines(packet, packet.descriptions[0], lines)


def _tag_at(packet: Packet, place: int) -> re.Match[bytes]:
    tag = _TAG.match(packet.body, place)
    assert tag
    return tag


def _prefix(packet: Packet, node: Node) -> str:
    """As the file has it, with its colon."""
    prefix, colon, _ = _tag_at(packet, node.start)[1].decode().rpartition(":")
    return prefix + colon


def _with_lines(packet: Packet, parent: Node, lines: list[str]) -> bytes:
    """As its last children, indented under it."""
    body, tag = packet.body, _tag_at(packet, parent.start)
    before = body[: parent.start]
    margin = (b"\r\n" if b"\r\n" in body else b"\n") + before[len(before.rstrip(b" \t")) :]
    added = b"".join(margin + b" " + line.encode() for line in lines)
    if tag[0].endswith(b"/>"):
        return packet.encoded(body[: tag.end() - 2] + b">" + added + margin + b"</%s>" % tag[1] + body[tag.end() :])
    place = len(body[: parent.close].rstrip())
    return packet.encoded(body[:place] + added + body[place:])


def _without(packet: Packet, holder: Node, stored: Node) -> bytes:
    """For a property that should be an array, and is a plain value."""
    if stored.children:
        raise ImageError(f"has a {stored.name} that is not a list")
    if stored.name in holder.attributes:
        written = _ATTRIBUTE.finditer(packet.body, *_tag_at(packet, holder.start).span())
        attributes = [each for each in written if each[1].partition(b":")[0] != b"xmlns"]
        start, end = attributes[list(holder.attributes).index(stored.name)].span()
    else:
        tag = _tag_at(packet, start := stored.start)
        end = (tag if tag[0].endswith(b"/>") else _tag_at(packet, stored.close)).end()
    return packet.encoded(packet.body[:start] + packet.body[end:])
