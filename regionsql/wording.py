"""Counts, as reports put them."""


def counted(count: int, noun: str, verbs: tuple[str, str] | None = None) -> str:
    """Such as "1 region has" or "1,200 regions have". `verbs` are the one for a single thing, and the one for several."""
    is_plural = count != 1
    phrase = f"{count:,} {noun}{'s' * is_plural}"
    return f"{phrase} {verbs[is_plural]}" if verbs else phrase


def without_embedding(count: int) -> str:
    return f"{counted(count, 'region', ('has', 'have'))} no embedding yet"
