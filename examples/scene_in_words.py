"""Find a scene by words and relations, and draw the best matches. The library must be embedded.

python examples/scene_in_words.py photos.duckdb sheet.png "sky above horse" "horse touches grass" --without person
"""

import argparse
import re

import regionsql

parser = argparse.ArgumentParser()
parser.add_argument("library")
parser.add_argument("sheet")
parser.add_argument("relations", nargs="+")
parser.add_argument("--without", nargs="*", default=[])
options = parser.parse_args()

relations = [re.split(r" (above|below|left of|right of|touches|inside|near) ", each) for each in options.relations]
things = {words: regionsql.Text(words) for relation in relations for words in relation[::2]}
absent = {f"no {words}": regionsql.Text(words) for words in options.without}

with regionsql.connect(options.library, read_only=True) as db:
    found = db.compose(things, without=absent, relations=[each for each in relations if each[1:]], k=10)
    found.sheet().save(options.sheet)
    print(*(row.path for row in found), sep="\n")
