"""Searches that need the model, each as a command of its own: the time, and the peak of memory.

python benchmarks/phrases.py LIBRARY [CHECKOUT]

The library is embedded with a SigLIP, and its first image's file is in reach. The peers are plain transformers,
which only encodes the phrase, and the same commands in another checkout.
"""

import sys
import uuid
from collections.abc import Callable
from pathlib import Path

from harness import HERE, medians_of_runs, print_table

import regionsql

PLAIN = """import sys, torch, transformers
tokens = transformers.PreTrainedTokenizerFast.from_pretrained(sys.argv[1])
model = transformers.SiglipTextModel.from_pretrained(sys.argv[1]).eval()
with torch.inference_mode():
    model(tokens(sys.argv[2], padding="max_length", max_length=64, return_tensors="pt").input_ids)"""


def cells(arguments: Callable[[], list[str]], checkout: Path) -> list[str]:
    [(seconds, resident, own)] = medians_of_runs([arguments], checkout)
    return [f"{seconds:.2f}", f"{resident:,.0f}", f"{own:,.0f}"]


def new_phrase() -> str:
    return f"a red tractor {uuid.uuid4().hex[:8]}"


def main(library: Path, checkouts: list[Path]) -> None:
    with regionsql.connect(library, read_only=True) as db:
        model, [(image,)] = db.info()["model"], db.sql("SELECT arg_min(path, image_id) FROM images").fetchall()
    search = ["-m", "regionsql", "search", str(library)]
    commands = {
        "`regionsql info`": lambda: ["-m", "regionsql", "info", str(library)],
        "a stored word": lambda: [*search, "--text", "horse"],
        "a phrase that was typed before": lambda: [*search, "--text", "a red tractor in a field"],
        "a new phrase": lambda: [*search, "--text", new_phrase()],
        "a box in an image file": lambda: [*search, image, "--box", "0.2,0.2,0.6,0.7"],
        "a whole image file": lambda: [*search, "--scene", image],
    }
    for checkout in checkouts:
        rows = ([name, *cells(arguments, checkout)] for name, arguments in commands.items())
        print_table([checkout.name, "seconds", "peak MB", "MB of its own"], rows)
    plain = cells(lambda: ["-c", PLAIN, model, new_phrase()], checkouts[0])
    print_table(["peer", "seconds", "peak MB", "MB of its own"], [["plain transformers, with no search", *plain]])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(
        Path(sys.argv[1]).resolve(),
        [HERE, *(Path(each).resolve() for each in sys.argv[2:])],
    )
