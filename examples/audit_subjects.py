"""Say what a collection shows, and how many of its images hold the things that you care about. It must be embedded.

python examples/audit_subjects.py photos.duckdb person "license plate"
"""

import sys

import regionsql

library, *things = sys.argv[1:]
with regionsql.connect(library, read_only=True) as db:
    subjects = db.sql("""
        SELECT subject, sum(area) / sum(sum(area)) OVER () AS share
        FROM regions WHERE subject IS NOT NULL GROUP BY subject ORDER BY share DESC LIMIT 15""")
    print("Share of all pixels:")
    for subject, share in subjects.fetchall():
        print(f"{share:7.1%}  {subject}")
    print("Images that show:")
    for thing in things:
        [(count,)] = db.execute("SELECT count(DISTINCT image_id) FROM regions r WHERE shows(r, ?)", [thing]).fetchall()
        print(f"{count:7}  {thing}")
