"""The colour codes in the headers of AV1 and HEVC streams, as H.273's primaries and transfer.

Names in comments are the standards' own. A header that is cut short raises IndexError.
"""

import struct

Codes = tuple[int, int]

_SEQUENCE_HEADER = 1
_SEQUENCE_PARAMETER_SET = 33


class _Bits:
    """Most significant first."""

    def __init__(self, content: bytes) -> None:
        self._value, self._left = int.from_bytes(content), 8 * len(content)

    def take(self, count: int = 1) -> int:
        if count > self._left:
            raise IndexError("the header ends early")
        self._left -= count
        return self._value >> self._left & (2**count - 1)

    def golomb(self) -> int:
        zeros = 0
        while not self.take():
            zeros += 1
        return 2**zeros - 1 + self.take(zeros)

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


def av1_codes(units: bytes) -> Codes | None:
    """From the first sequence header among these open bitstream units (AV1, section 5.3)."""
    while units:
        kind, has_extension, has_size = units[0] >> 3 & 15, units[0] >> 2 & 1, units[0] >> 1 & 1
        size, units = (0 if has_size else len(units)), units[1 + has_extension :]
        for place in range(8 * has_size):  # Seven bits a byte, the lowest first.
            byte, units = units[0], units[1:]
            size |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        if kind == _SEQUENCE_HEADER:
            return _av1_sequence(_Bits(units[:size]))
        units = units[size:]
    return None


def _av1_sequence(bits: _Bits) -> Codes | None:
    """Section 5.5."""
    profile, _, is_reduced = bits.take(3), bits.take(), bits.take()
    if is_reduced:
        bits.take(5)  # seq_level_idx
    else:
        _skip_operating_points(bits)
    bits.take(bits.take(4) + bits.take(4) + 2)  # The largest frame's width and height.
    if not is_reduced and bits.take():  # frame_id_numbers_present_flag
        bits.take(7)
    bits.take(3)  # Tools within a frame.
    if not is_reduced:
        _skip_tools_between_frames(bits)
    bits.take(3)  # Filters.
    if bits.take() and profile == 2:  # high_bitdepth
        bits.take()
    if profile != 1:
        bits.take()  # mono_chrome
    return (bits.take(8), bits.take(8)) if bits.take() else None


def _skip_operating_points(bits: _Bits) -> None:
    delay_bits = 0
    if bits.take():  # timing_info_present_flag
        bits.take(64)
        if bits.take():  # equal_picture_interval
            bits.golomb()
        if bits.take():  # decoder_model_info_present_flag
            delay_bits = bits.take(5) + 1
            bits.take(42)
    has_display_delay = bits.take()
    for _ in range(bits.take(5) + 1):
        bits.take(12)
        if bits.take(5) > 7:  # seq_level_idx
            bits.take()
        if delay_bits and bits.take():
            bits.take(2 * delay_bits + 1)
        if has_display_delay and bits.take():
            bits.take(4)


def _skip_tools_between_frames(bits: _Bits) -> None:
    bits.take(4)
    has_order_hint = bits.take()
    bits.take(2 * has_order_hint)
    may_hold_screen_content = bits.take() or bits.take()
    if may_hold_screen_content and not bits.take():  # seq_choose_integer_mv
        bits.take()
    bits.take(3 * has_order_hint)


def hevc_codes(configuration: bytes) -> Codes | None:
    """From the sequence parameter set in the body of an hvcC box (ISO/IEC 14496-15, section 8.3.3)."""
    at = 23
    for _ in range(configuration[22]):
        kind, count = struct.unpack_from(">BH", configuration, at)
        at += 3
        for _ in range(count):
            (size,) = struct.unpack_from(">H", configuration, at)
            if kind & 0x3F == _SEQUENCE_PARAMETER_SET:
                escaped = configuration[at + 4 : at + 2 + size]
                return _hevc_sequence(_Bits(escaped.replace(b"\0\0\3", b"\0\0")))
            at += 2 + size
    return None


def _hevc_sequence(bits: _Bits) -> Codes | None:
    """H.265, section 7.3.2.2."""
    _, sub_layers, _ = bits.take(4), bits.take(3), bits.take()
    _skip_profiles_and_levels(bits, sub_layers)
    bits.golomb()
    if bits.golomb() == 3:  # chroma_format_idc
        bits.take()
    bits.skip_golombs(2)  # Width and height.
    bits.skip_golombs(4 * bits.take())  # The conformance window.
    bits.skip_golombs(2)  # Depths.
    order_bits = bits.golomb() + 4
    bits.skip_golombs(3 * (1 + sub_layers * bits.take()))  # Each sub-layer's buffering.
    bits.skip_golombs(6)  # Sizes of blocks.
    if bits.take() and bits.take():
        _skip_scaling_lists(bits)
    bits.take(2)
    if bits.take():  # pcm_enabled_flag
        bits.take(8)
        bits.skip_golombs(2)
        bits.take()
    _skip_short_term_references(bits)
    if bits.take():  # long_term_ref_pics_present_flag
        bits.take(bits.golomb() * (order_bits + 1))
    bits.take(2)
    return _hevc_usability(bits) if bits.take() else None


def _skip_profiles_and_levels(bits: _Bits, sub_layers: int) -> None:
    bits.take(96)
    if sub_layers:
        sizes = [88 * bits.take() + 8 * bits.take() for _ in range(8)]
        bits.take(sum(sizes[:sub_layers]))


def _skip_scaling_lists(bits: _Bits) -> None:
    for matrices, coefficients in ((6, 16), (6, 64), (6, 65), (2, 65)):
        for _ in range(matrices):
            bits.skip_golombs(coefficients if bits.take() else 1)


def _skip_short_term_references(bits: _Bits) -> None:
    pictures = 0
    for index in range(bits.golomb()):
        if index and bits.take():  # Predicted from the set before.
            bits.take()
            bits.golomb()
            pictures = sum(bits.take() or bits.take() for _ in range(pictures + 1))
        else:
            pictures = bits.golomb() + bits.golomb()
            for _ in range(pictures):
                bits.golomb()
                bits.take()


def _hevc_usability(bits: _Bits) -> Codes | None:
    """Section E.2.1."""
    if bits.take() and bits.take(8) == 255:  # An aspect ratio of its own.
        bits.take(32)
    bits.take(bits.take())  # Overscan.
    if not bits.take():  # video_signal_type_present_flag
        return None
    bits.take(4)
    return (bits.take(8), bits.take(8)) if bits.take() else None
