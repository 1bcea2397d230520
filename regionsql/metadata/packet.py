"""An XMP packet as a tree whose nodes know their place in the text, so that an edit can leave all else as it is."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from ..errors import ImageError

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpMM": "http://ns.adobe.com/xap/1.0/mm/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
}
_USUAL_PREFIXES = {uri: prefix for prefix, uri in NAMESPACES.items()}
_ARRAYS = ("rdf:Bag", "rdf:Seq", "rdf:Alt")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,80}encoding\s*=\s*["'](?!utf)([\w.-]+)""", re.IGNORECASE)
_PADDING = "\0\x1a\ufeff \t\r\n"


@dataclass(slots=True)
class Node:
    """Names have their namespaces' usual prefixes, whichever the file has. Places count the bytes of `Packet.body`."""

    name: str
    attributes: dict[str, str]
    start: int = 0
    # Where its end tag starts.
    close: int = 0
    children: list["Node"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    def within(self) -> Iterator["Node"]:
        """It, and all below it."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def property(self, name: str) -> "Node | None":
        """XMP lets a plain value be an attribute or an element."""
        if name in self.attributes:
            return Node(name, {}, pieces=[self.attributes[name]])
        return next((child for child in self.children if child.name == name), None)

    def array(self) -> "Node | None":
        return next((child for child in self.children if child.name in _ARRAYS), None)

    def items(self) -> list["Node"]:
        """A plain value counts as an array of one."""
        return array.children if (array := self.array()) else [self]

    def text(self) -> str:
        """A value that has qualifiers lies one or two levels down."""
        value = next(filter(None, (node.property("rdf:value") for node in (self, *self.children))), self)
        return "".join(value.pieces)


def _usual(name: str) -> str:
    uri, _, local = name.rpartition(" ")
    return f"{_USUAL_PREFIXES[uri]}:{local}" if uri in _USUAL_PREFIXES else name


def _refuse_entities(*_: object) -> None:
    raise ImageError("has a DOCTYPE, which XMP does not allow")


def _parsed(body: bytes, may_go_on: bool) -> Node:
    parser, open_nodes = expat.ParserCreate("utf-8", " "), [document := Node("", {})]

    def start(name: str, attributes: dict[str, str]) -> None:
        node = Node(_usual(name), {_usual(each): value for each, value in attributes.items()}, parser.CurrentByteIndex)
        open_nodes[-1].children.append(node)
        open_nodes.append(node)

    def end(_: str) -> None:
        open_nodes.pop().close = parser.CurrentByteIndex

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: open_nodes[-1].pieces.append(text)
    parser.StartDoctypeDeclHandler = _refuse_entities
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        if not (may_go_on and document.children and len(open_nodes) == 1):
            raise ImageError(f"is not valid XML: {error}") from None
    return document.children[0]


class Packet:
    """Raises ImageError for what is not XMP. One that `is_embedded` is never written back, so more is let pass."""

    def __init__(self, content: bytes, is_embedded: bool = False) -> None:
        declared = _DECLARED_ENCODING.match(content)
        # XML's first bytes tell UTF-8, 16 and 32 apart just as JSON's do.
        self._encoding = declared[1].decode() if declared else json.detect_encoding(content)
        try:
            text = content.decode(self._encoding, "replace" if is_embedded else "strict")
        except (UnicodeError, LookupError):
            raise ImageError(f"is not text in {self._encoding.removesuffix('-sig').upper()}") from None
        if not (inner := text.strip(_PADDING)):
            raise ImageError("is empty")
        self._before, _, self._after = text.partition(inner)
        # In UTF-8, whatever the file is in.
        self.body = inner.encode()
        self.root = _parsed(self.body, may_go_on=is_embedded)
        rdf = next((node for node in self.root.within() if node.name == "rdf:RDF"), None)
        if rdf is None:
            raise ImageError("is XML, but not XMP")
        # The descriptions further down are of other things, such as a preset or a pasted picture.
        self.rdf, self.descriptions = rdf, rdf.children

    def encoded(self, body: bytes) -> bytes:
        """The file that it would be with another body."""
        return (self._before + body.decode() + self._after).encode(self._encoding, "xmlcharrefreplace")

    def holder(self, name: str) -> Node | None:
        """The description that has a property."""
        return next((each for each in self.descriptions if each.property(name)), None)

    def items(self, name: str) -> list[Node]:
        return [item for each in self.descriptions if (found := each.property(name)) for item in found.items()]

    def texts(self, name: str) -> list[str]:
        return [item.text() for item in self.items(name)]

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "").strip()
