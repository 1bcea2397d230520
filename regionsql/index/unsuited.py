"""Why a search does not run on the index."""


class Unsuited(Exception):
    """The fast path does not apply, for the reason given. The query runs as typed."""


class Changed(Unsuited):
    def __init__(self) -> None:
        super().__init__("the library changed during the search")
