"""Score a layer of predictions against one of truth: precision and recall for each class, by the overlap of masks,
or of boxes where either is only a box.

regionsql add-objects set.duckdb instances.json --layer truth
regionsql add-objects set.duckdb results.json --layer mine
python examples/score_predictions.py set.duckdb truth mine
"""

import argparse

import regionsql

parser = argparse.ArgumentParser()
parser.add_argument("library")
parser.add_argument("truth")
parser.add_argument("predictions")
parser.add_argument("--iou", type=float, default=0.5)
parser.add_argument("--score", type=float, default=0.5, help="the least that counts")
options = parser.parse_args()

OVERLAP = """
    CREATE TEMP MACRO box_area(a) AS (a.xmax - a.xmin) * (a.ymax - a.ymin);
    CREATE TEMP MACRO in_both(a, b) AS greatest(least(a.xmax, b.xmax) - greatest(a.xmin, b.xmin), 0)
        * greatest(least(a.ymax, b.ymax) - greatest(a.ymin, b.ymin), 0);
    CREATE TEMP MACRO overlap(a, b) AS CASE WHEN a.as_given.polygons = [] OR b.as_given.polygons = []
        THEN in_both(a, b) / (box_area(a) + box_area(b) - in_both(a, b)) ELSE iou(a, b) END"""
# A prediction takes the truth that it overlaps most, and each truth counts once. One inside a crowd is neither right nor wrong.
SCORES = """
    WITH truth AS (FROM objects WHERE layer = $truth),
    predicted AS (
        FROM objects WHERE layer = $predictions AND coalesce(score, 1) >= $score
            AND image_id IN (SELECT image_id FROM layer_images WHERE layer = $truth)
    ),
    judged AS (
        SELECT p.class, arg_max(t.region_id, overlap(p, t)) FILTER (NOT t.iscrowd AND overlap(p, t) >= $iou) AS hit
        FROM predicted p LEFT JOIN truth t ON t.image_id = p.image_id AND t.class IS NOT DISTINCT FROM p.class
        GROUP BY p.region_id, p.class HAVING hit IS NOT NULL OR NOT coalesce(bool_or(t.iscrowd AND inside(p, t)), false)
    ),
    both_sides AS (
        SELECT class, hit, true AS is_predicted FROM judged UNION ALL SELECT class, NULL, false FROM truth WHERE NOT iscrowd
    )
    SELECT if(grouping(class) = 1, 'all', coalesce(class, 'no class')), count(*) FILTER (NOT is_predicted) AS things,
        count(*) FILTER (is_predicted), count(DISTINCT hit)
    FROM both_sides GROUP BY ROLLUP (class) ORDER BY grouping(class) DESC, things DESC, 1"""

with regionsql.connect(options.library, read_only=True) as db:
    if missing := {options.truth, options.predictions} - db.info().get("objects", {}).keys():
        parser.error(
            f"the library has no objects in the layer {missing.pop()}. Its layers: {', '.join(db.info().get('objects', ())) or 'none'}"
        )
    db.execute(OVERLAP)
    print(f"{'class':20} {'things':>7} {'precision':>9} {'recall':>7}")
    given = {name: getattr(options, name) for name in ("truth", "predictions", "score", "iou")}
    for name, things, predicted, right in db.execute(SCORES, given).fetchall():
        precision, recall = (f"{right / total:.2f}" if total else "-" for total in (predicted, things))
        print(f"{name:20} {things:7} {precision:>9} {recall:>7}")
