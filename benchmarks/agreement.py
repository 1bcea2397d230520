"""Do the fast paths give a full scan's top 20? 1,000 queries by colour, and 100 with the default weights.

python benchmarks/agreement.py LIBRARY

LIBRARY is one that search.py grew.
"""

import sys
from collections import Counter

from harness import sized

import regionsql


def main(path: str) -> None:
    asked, equal = Counter(), Counter()
    with regionsql.connect(path, read_only=True) as db:
        scan = regionsql.register(db._connection.cursor())
        for query in range(1, 1101, sized(1, 54)):
            weights = {"texture": 0, "area": 0, "centroid": 0} if query <= 1000 else {}
            results, named = db.similar_regions(query, **weights), "".join(f", {name} := 0" for name in weights)
            distance = f"adcs_dist(adcs, region({query}).adcs)" if weights else f"region_dist(r, region({query}))"
            sql = f"SELECT region_id FROM regions r ORDER BY {distance}, region_id LIMIT 20"
            assert db.explain(sql).rewritten
            answers = {"the API": results, "rewritten SQL": db.execute(sql).fetchall()}
            if query % 5 == 0:
                answers["the macro"] = db.execute(f"FROM similar_regions({query}{named})").fetchall()
            truth = [row[0] for row in scan.execute(sql).fetchall()]
            for name, rows in answers.items():
                asked[name] += 1
                equal[name] += [row[0] for row in rows] == truth
    for name, count in asked.items():
        print(f"{name}: {equal[name]:,} of {count:,} equal the full scan")


if __name__ == "__main__":
    main(sys.argv[1])
