"""Which fabrics have the weave of a swatch, in any colour?

python examples/same_weave.py LIBRARY SWATCH.jpg

Texture is measured at the working size, so the photos should be taken at about one scale.
"""

import sys
from pathlib import Path

import regionsql


def main(library: str, swatch: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        for row in db.similar_regions(Path(swatch), k=10, color=0, where="area > 0.5"):
            print(f"{row.distance:.3f}  {row.path}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
