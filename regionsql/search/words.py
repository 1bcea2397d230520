"""What a search by words weighs, besides the embedding of a region or an object: its whole image, and its class."""

import unicodedata
from dataclasses import replace

from ..db.statements import literal
from ..index.session import Session
from ..udfs.cues import MEANING, SCENE_MEANING
from ..udfs.cues.named import NAMED
from .request import Example, Term, Terms

# The share of the whole image for a thing's name, which has so many words at most, and for a sentence, which only it understands.
_NAME_SHARE, _NAME_WORDS, _SENTENCE_SHARE = 0.2, 2, 0.5
# What an object gains in meaning_dist if its class is certainly the one that the words name.
CLASS_GAIN = 0.1
# The same where several of a kind are wanted. Two regions may be of one thing, so objects must come before any.
COUNTING_GAIN = 0.4
_ARTICLES = ("a", "an", "the")
_PLURALS = {"people": "person", "men": "man", "women": "woman", "children": "child", "mice": "mouse", "knives": "knife"}


def plain_words(words: str) -> list[str]:
    parts = unicodedata.normalize("NFC", words).casefold().replace("_", " ").replace("-", " ").split()
    return parts[1:] if len(parts) > 1 and parts[0] in _ARTICLES else parts


def singulars(word: str) -> set[str]:
    """It, and what it may be the plural of."""
    endings = (("s", ""), ("es", ""), ("ies", "y"))
    return {
        word,
        _PLURALS.get(word, word),
        *(word.removesuffix(old) + new for old, new in endings if word.endswith(old)),
    }


def _names(words: list[str], name: list[str]) -> bool:
    return (
        bool(words and name)
        and words[:-1] == name[:-1]
        and (name[-1] in singulars(words[-1]) or words[-1] in singulars(name[-1]))
    )


def named_terms(session: Session, example: Example, weight: float) -> Terms:
    """There is none unless the example is words that name a class of the library's objects."""
    words = plain_words(example.words or "")
    if not (words and (classes := [name for name in session.contents.classes() if _names(words, plain_words(name))])):
        return ()
    named = Example({"classes": classes}, None, {"classes": literal(classes)})
    return (Term(NAMED, round(weight * example.factor, 9), named),)


def of_scene(term: Term) -> Term:
    """The same words, compared with the whole image."""
    if term.cue is not MEANING or isinstance(words := term.example.value, int):
        return term
    columns = {"scene_meaning": term.example.column("meaning")}
    return Term(
        SCENE_MEANING, term.weight, replace(term.example, value={"scene_meaning": words["meaning"]}, column_sql=columns)
    )


def class_terms(session: Session, terms: Terms, gain: float = CLASS_GAIN) -> Terms:
    return tuple(each for _, weight, own in terms for each in named_terms(session, own, -weight * gain))


def scene_share(example: Example) -> float:
    if not example.words:
        return 0.0
    return _NAME_SHARE if len(plain_words(example.words)) <= _NAME_WORDS else _SENTENCE_SHARE


def scene_terms(terms: Terms) -> Terms:
    """At the weight that goes beside these."""
    shares = ((term, scene_share(term.example)) for term in terms)
    return tuple(
        of_scene(term._replace(weight=round(term.weight * share / (1 - share), 9))) for term, share in shares if share
    )
