"""The head of a JPEG XL codestream (ISO/IEC 18181-1), for what imagecodecs does not tell: size, depth and colour."""

from dataclasses import dataclass, replace

from .signals import PRIMARIES, SRGB, Signals, from_codes, from_measures

# A number is coded in one of four ways, each a base and a count of bits to add to it.
_Coding = tuple[tuple[int, int], ...]
_ENUM = ((0, 0), (1, 0), (2, 4), (18, 6))
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
_WHITES = {1: PRIMARIES[1][:2], 10: PRIMARIES[10][:2], 11: PRIMARIES[11][:2]}
_GREY, _XYB, _CUSTOM = 1, 2, 2
_ALPHA, _SPOT, _FILTER_ARRAY = 0, 2, 5


@dataclass(frozen=True)
class Header:
    """`signals` is None if the file has an ICC profile. `is_xyb` is true of lossy files."""

    size: tuple[int, int]
    depth: int = 8
    has_alpha: bool = False
    is_xyb: bool = True
    is_grey: bool = False
    signals: Signals | None = SRGB


class _Bits:
    def __init__(self, content: bytes) -> None:
        self._rest = int.from_bytes(content, "little")

    def take(self, count: int = 1) -> int:
        value, self._rest = self._rest & (2**count - 1), self._rest >> count
        return value

    def number(self, coding: _Coding) -> int:
        base, count = coding[self.take(2)]
        return base + self.take(count)


def read_header(codestream: bytes) -> Header:
    bits = _Bits(codestream[2:4096])
    size = _size(bits)
    if bits.take():  # All is default.
        return Header(size)
    if bits.take():
        _skip_extra_fields(bits)
    depth = _depth(bits)
    bits.take()  # Whether 16-bit buffers suffice.
    channels = [_extra_channel(bits) for _ in range(bits.number(((0, 0), (1, 0), (2, 4), (1, 12))))]
    is_xyb = bool(bits.take())
    return Header(size, depth, channels[:1] == [_ALPHA], is_xyb, *_color(bits))


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take()

    def side() -> int:
        return 8 * (1 + bits.take(5)) if is_small else bits.number(_SIDE)

    height, ratio = side(), _RATIOS.get(bits.take(3))
    return height * ratio[0] // ratio[1] if ratio else side(), height


def _skip_extra_fields(bits: _Bits) -> None:
    bits.take(3)  # The orientation, which the decoder applies.
    if bits.take():  # The size to show it at.
        _size(bits)
    if bits.take():  # A preview's size.
        side = ((16, 0), (32, 0), (1, 5), (33, 9)) if bits.take() else ((1, 6), (65, 8), (321, 10), (1345, 12))
        bits.number(side)
        if not bits.take(3):
            bits.number(side)
    if bits.take():  # An animation's rate, loops and time codes.
        bits.number(((100, 0), (1000, 0), (1, 10), (1, 30)))
        bits.number(((1, 0), (1001, 0), (1, 8), (1, 10)))
        bits.number(((0, 0), (0, 3), (0, 16), (0, 32)))
        bits.take()


def _depth(bits: _Bits) -> int:
    if not bits.take():
        return bits.number(((8, 0), (10, 0), (12, 0), (1, 6)))
    depth = bits.number(((32, 0), (16, 0), (24, 0), (1, 6)))
    bits.take(4)  # A float's exponent bits.
    return depth


def _extra_channel(bits: _Bits) -> int:
    """The channel's kind."""
    if bits.take():
        return _ALPHA
    kind = bits.number(_ENUM)
    _depth(bits)
    bits.number(((0, 0), (3, 0), (4, 0), (1, 3)))  # Its scale.
    bits.take(8 * bits.number(((0, 0), (0, 4), (16, 5), (48, 10))))  # Its name.
    bits.take({_ALPHA: 1, _SPOT: 64}.get(kind, 0))
    if kind == _FILTER_ARRAY:
        bits.number(((1, 0), (0, 2), (3, 4), (19, 8)))
    return kind


def _color(bits: _Bits) -> tuple[bool, Signals | None]:
    """Whether the picture is grey, and its space. The codes are H.273's."""
    if bits.take():
        return False, SRGB
    has_profile, model = bits.take(), bits.number(_ENUM)
    if has_profile or model == _XYB:
        return model == _GREY, None
    code = bits.number(_ENUM)
    white = _points(bits, 1) if code == _CUSTOM else _WHITES.get(code, _WHITES[1])
    code = 1 if model == _GREY else bits.number(_ENUM)
    corners = _points(bits, 3) if code == _CUSTOM else PRIMARIES.get(code, SRGB.primaries)[2:]
    primaries = (from_measures((*white, *corners), None) or SRGB).primaries
    if bits.take():
        return model == _GREY, Signals(primaries, gamma=10**7 / max(bits.take(24), 1))
    return model == _GREY, replace(from_codes(1, bits.number(_ENUM)) or SRGB, primaries=primaries)


def _points(bits: _Bits, count: int) -> tuple[float, ...]:
    packed = [bits.number(((0, 19), (2**19, 19), (2**20, 20), (2**21, 21))) for _ in range(2 * count)]
    return tuple((-(each + 1) // 2 if each % 2 else each // 2) / 10**6 for each in packed)
