"""An image that was given as a blob has no file to go back to. Its row says so by having no `modified_ns`."""

# A condition on `images`.
IS_BLOB = "(modified_ns IS NULL)"


def is_blob(modified_ns: int | None) -> bool:
    return modified_ns is None
