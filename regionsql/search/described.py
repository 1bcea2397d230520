"""SQL conditions on what photos say of themselves. `xmp` is SQL for that column, and the user's text goes in only as literals."""

import re

from ..db.statements import literal
from ..errors import ArgumentError

_REJECTED, _MOST_STARS = -1, 5
_MOST_WORDS = 32
# From Thai on, scripts mostly put no space between words.
_FIRST_UNSPACED = "\u0e00"
_NO_LETTER = r"[^\pL\pM\pN]"
# In the scripts of India and East Asia, a mark is no accent: it makes another letter.
_HAS_MARKED_LETTERS = re.compile("[\u0900-\u1cff\u3040-\ud7ff]")
# Unicode does not take these apart.
_STROKED, _UNSTROKED = "łøđħıς’", "lodhiσ'"


def _plain(text: str, asked: str) -> str:
    """SQL for the text as it is compared with what is `asked`."""
    bare = f"{'nfc_normalize' if _HAS_MARKED_LETTERS.search(asked) else 'strip_accents'}(lower({text}))"
    return f"replace(translate({bare}, {literal(_STROKED)}, {literal(_UNSTROKED)}), 'ß', 'ss')"


def says(xmp: str, text: str) -> str:
    """Each word, or its plural, is in a keyword, the caption, the creator, the city or the rights. Case and accents do not count."""
    words = [word for each in text.split() if (word := each.strip(",;.!?\"'“”"))] or text.split()
    if not 0 < len(words) <= _MOST_WORDS:
        raise ArgumentError(f"give 1 to {_MOST_WORDS} words to look for")
    fields = ", ".join(f"({xmp}).{name}" for name in ("caption", "creator", "city", "rights"))
    said = f"concat_ws(' ', array_to_string(({xmp}).keywords, ' '), {fields})"
    return " AND ".join(f"regexp_matches({_plain(said, word)}, {_pattern(word)})" for word in words)


def _pattern(word: str) -> str:
    start = f"(^|{_NO_LETTER})" * (word[0] < _FIRST_UNSPACED)
    end = f"(e?s)?($|{_NO_LETTER})" * (word[-1] < _FIRST_UNSPACED)
    return f"{literal(start)} || regexp_escape({_plain(literal(word), word)}) || {literal(end)}"


def has_keyword(xmp: str, keyword: str) -> str:
    keywords = f"list_transform(({xmp}).keywords, lambda _rq_k: {_plain('_rq_k', keyword)})"
    return f"list_contains({keywords}, {_plain(literal(keyword.strip()), keyword)})"


def rated(xmp: str, stars: object) -> str:
    """So many stars or more. So 0 leaves out the rejected, and -1 asks for just those."""
    if str(stars) not in map(str, range(_REJECTED, _MOST_STARS + 1)):
        raise ArgumentError(f"a rating is 0 to {_MOST_STARS} stars, or {_REJECTED} for the rejected, not {stars!r:.40}")
    return f"coalesce(({xmp}).rating, 0) {'=' if str(stars) == str(_REJECTED) else '>='} {stars}"
