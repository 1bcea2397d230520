"""Does the colour of the background give away the label in a training set?

python examples/background_bias.py LIBRARY

The label is the name of the image's folder, and the background is its largest region that reaches
the frame. Each image is guessed to have the commonest label among the other images with a
background of its colour. If that beats always guessing the commonest label, a model can cheat too.
"""

import sys

import regionsql

QUERY = """
WITH backgrounds AS (
    SELECT parse_path(path)[-2] AS class, color_name(arg_max(color, area)) AS background
    FROM regions JOIN images USING (image_id)
    WHERE xmin = 0 OR ymin = 0 OR xmax = 1 OR ymax = 1
    GROUP BY image_id, path
),
counts AS (SELECT class, background, count(*) AS images FROM backgrounds GROUP BY ALL),
rivals AS (
    SELECT *, (
        SELECT coalesce(max(images), 0) FROM counts other
        WHERE other.background = own.background AND other.class != own.class
    ) AS rival
    FROM counts own
)
SELECT coalesce(sum(images) FILTER (images - 1 > rival), 0) / sum(images) AS by_background,
    (SELECT max(images) FROM (SELECT sum(images) AS images FROM counts GROUP BY class)) / sum(images) AS by_chance
FROM rivals
"""


def main(library: str) -> None:
    with regionsql.connect(library, read_only=True) as db:
        [(by_background, by_chance)] = db.execute(QUERY).fetchall()
    print(f"The background predicts {by_background:.0%} of the labels. The commonest label has {by_chance:.0%}.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
