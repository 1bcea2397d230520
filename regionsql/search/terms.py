"""From examples and the weights that a user chose, to the terms of a distance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..db.statements import scalar
from ..errors import ArgumentError, ModelError
from ..index.session import Session
from ..udfs.cues import COLOR, MEANING, REGION_CUES, SCENE_COLOR, SCENE_MEANING, SPECTRUM, Cue, weights
from ..udfs.cues.graph import Graph
from ..udfs.meaning.model import NO_EMBEDDINGS
from ..udfs.tables import IMAGES, REGIONS, Table
from ..udfs.weights import DEFAULT_GRAPH_WEIGHTS, GraphTerms
from .arguments import chosen_weights
from .request import Example, Term, Terms

Weights = Mapping[str, float | None]

# A phrase's distances span about 0.2, and a palette's about 1. Beside other things, words weigh so much more.
WORD_WEIGHT = 6.0


def _only(cue: Cue, example: Example, chosen: Weights, table: Table) -> Terms:
    """For colours or words, which have one cue."""
    name = cue.name.removeprefix("scene_")
    chosen_weights(dict.fromkeys(weights(table.name), 0.0) | {name: 1.0}, chosen)
    if unusable := [other for other, weight in chosen.items() if weight and other != name]:
        has = "a palette has only colours" if name == COLOR.name else "a phrase has only a meaning"
        raise ArgumentError(f"{has}, so it takes no {unusable[0]} weight")
    return (Term(cue, 1.0, example),)


def _is_embedded(session: Session, example: Example, cue: Cue) -> bool:
    if not (embedded := session.embedded):
        return False
    if not isinstance(example.value, int):
        return example.embed is not None
    if not embedded.missing or example.is_each:
        return True
    column, row = session.layout.column(cue.name), session.layout.only(example.home or cue.table, [example.value])
    return bool(scalar(session.connection, f"SELECT count({column}) FROM {row} AS {cue.table}"))


def _meaning_default(session: Session, example: Example, chosen: Weights, cue: Cue) -> dict[str, float]:
    if chosen.get(MEANING.name) != 0 and _is_embedded(session, example, cue):
        return {MEANING.name: cue.weight}
    if chosen.get(MEANING.name):
        raise ModelError("this example has no embedding" if session.embedded else NO_EMBEDDINGS)
    return {MEANING.name: 0.0}


def _meaning_terms(example: Example, cue: Cue, weight: float) -> Terms:
    return (Term(cue, weight, example.embed() if example.embed else example),) if weight else ()


def region_terms(session: Session, example: Example, chosen: Weights, by_look: bool) -> Terms:
    """`by_look` leaves out, unless they are chosen, the cues that say where a region lies."""
    if example.row_sql is None:
        return _only(COLOR if "adcs" in example.column_sql else MEANING, example, chosen, REGIONS)
    defaults = {cue.name: cue.weight * (cue.is_look or not by_look) for cue in REGION_CUES}
    if chosen.get(SPECTRUM.name) and not session.has_spectra:
        raise ArgumentError("no region here has a spectrum: only rasters give one, and older rows get it from a rescan")
    has_spectrum = session.has_spectra if isinstance(example.value, int) else bool(example.value.get(SPECTRUM.name))
    if chosen.get(SPECTRUM.name) and not has_spectrum:
        raise ArgumentError("this example has no spectrum: only a raster gives one")
    unheld = {} if has_spectrum and session.has_spectra else {SPECTRUM.name: 0.0}
    found = chosen_weights(defaults | _meaning_default(session, example, chosen, MEANING), {**chosen, **unheld})
    # Where neither side has a cue, its weight changes nothing.
    absent = {MEANING.name: not session.embedded, SPECTRUM.name: not (has_spectrum or session.has_spectra)}
    example = replace(example, lacks=example.lacks | {name for name, is_absent in absent.items() if is_absent})
    own = tuple(Term(cue, found[cue.name], example) for cue in REGION_CUES if found[cue.name] and cue is not MEANING)
    return own + _meaning_terms(example, MEANING, found[MEANING.name])


def image_terms(session: Session, example: Example, chosen: Weights) -> Terms:
    for cue in (SCENE_COLOR, SCENE_MEANING, MEANING):
        if example.row_sql is None and cue.columns[0] in example.column_sql:
            return _only(cue, example, chosen, IMAGES)
    defaults = DEFAULT_GRAPH_WEIGHTS._asdict() | _meaning_default(session, example, chosen, SCENE_MEANING)
    found = chosen_weights(defaults, chosen)
    meaning = _meaning_terms(example, SCENE_MEANING, found.pop(MEANING.name))
    return (Term(Graph(GraphTerms(**found)), 1.0, example), *meaning) if any(found.values()) else meaning


def mean_of(examples: Sequence[Example], terms_of: Callable[[Example], Terms], has_company: bool = False) -> Terms:
    """The mean distance to some examples. `has_company` says that the caller adds more terms."""
    terms, has_company = [], has_company or len(examples) > 1
    for each in examples:
        factor = (WORD_WEIGHT if has_company and each.words else 1) / len(examples)
        own = terms_of(each)
        shared = {term.example: replace(term.example, factor=factor) for term in own}
        terms += [term._replace(example=shared[term.example]) for term in own]
    return tuple(terms)
