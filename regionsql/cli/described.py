"""The options of `regionsql search` that ask what photos say of themselves."""

from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

if TYPE_CHECKING:
    from ..library import Library

Says = Annotated[
    str | None, typer.Option(help="Words that a photo's keywords, caption, creator, city or rights must hold.")
]
Keywords = Annotated[list[str] | None, typer.Option(help="A keyword that a photo must have.")]
Rating = Annotated[int | None, typer.Option(help="The fewest stars that a photo may have, or -1 for the rejected.")]


class Described(NamedTuple):
    says: str | None = None
    keywords: list[str] | None = None
    rating: int | None = None

    @property
    def is_asked(self) -> bool:
        return self.says is not None or bool(self.keywords) or self.rating is not None

    def where(self, db: "Library", where: str | None) -> str | None:
        """The user's condition, with these."""
        if not self.is_asked:
            return where
        from ..search.arguments import condition
        from ..search.described import has_keyword, rated, says

        xmp = db.source("xmp")
        own = [has_keyword(xmp, each) for each in self.keywords or ()]
        own += [] if self.says is None else [says(xmp, self.says)]
        own += [] if self.rating is None else [rated(xmp, self.rating)]
        return " AND ".join([*condition(where), *own])


def said_instead(db: "Library", text: str | None, query: str | None) -> str | None:
    """Words that nothing else can answer, if some photo says them: those of --text with no model, or a query that is no colour."""
    from ..db.statements import scalar
    from ..errors import ArgumentError
    from .targets import parse_target

    if text is not None and query is not None:
        return None
    if text is None and query is not None and not query.startswith("text:"):
        try:
            if not isinstance(target := parse_target(query), list):
                return None
            db.palette(target)
            return None
        except ArgumentError:
            words = query
    elif scalar(db, f"SELECT count(*) FROM {db.source('meaning_model')}"):
        return None
    else:
        words = text or (query or "").removeprefix("text:")
    is_said = words.strip() and scalar(db, f"SELECT EXISTS (FROM images WHERE {Described(words).where(db, None)})")
    return words if is_said else None


def photos_sql(db: "Library", where: str | None, k: int) -> str:
    """The best rated first."""
    from ..search.arguments import whole_number

    facts = ", ".join(f"({db.source('xmp')}).{name} AS {name}" for name in ("rating", "keywords", "caption"))
    order = f"coalesce(({db.source('xmp')}).rating, 0) DESC, image_id"
    return (
        f"SELECT image_id, path, {facts}\nFROM images\nWHERE {where}\nORDER BY {order} LIMIT {whole_number('k', k, 1)}"
    )
