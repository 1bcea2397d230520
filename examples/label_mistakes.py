"""Find likely mistakes in a layer of labels, by holding it against a detector's, and draw them for review.

regionsql add-objects set.duckdb instances.json --layer labels
regionsql detect set.duckdb
python examples/label_mistakes.py set.duckdb labels sheet.png
"""

import argparse

import regionsql

parser = argparse.ArgumentParser()
parser.add_argument("library")
parser.add_argument("labels")
parser.add_argument("sheet")
parser.add_argument("--predictions", default="detected")
parser.add_argument("--sure", type=float, default=0.9, help="the least score of a prediction that counts")
options = parser.parse_args()

MISTAKES = """
    WITH labelled AS (FROM objects WHERE layer = $labels),
    sure AS (
        FROM objects WHERE layer = $predictions AND score >= $sure AND class IN (SELECT class FROM labelled)
            AND image_id IN (SELECT image_id FROM layer_images WHERE layer = $labels)
    ),
    pairs AS (
        SELECT p.region_id AS prediction, l.region_id, p.score, p.class AS predicted, l.class, iou(p, l) AS overlap
        FROM sure p JOIN labelled l USING (image_id)
    ),
    mistakes AS (
        SELECT b.region_id, iou(a, b) AS belief, format('{} is drawn twice, also as {}', b.class, a.class) AS mistake
        FROM labelled a JOIN labelled b USING (image_id) WHERE a.region_id < b.region_id AND belief > 0.85
        UNION ALL
        SELECT region_id, score * overlap, format('{} looks like {}', class, predicted) FROM pairs
        WHERE overlap > 0.7 AND prediction NOT IN (SELECT prediction FROM pairs WHERE class = predicted AND overlap > 0.5)
        UNION ALL
        SELECT region_id, score * 0.8, format('{} has no label', class) FROM sure p
        WHERE NOT EXISTS (
            FROM labelled l WHERE l.image_id = p.image_id AND (iou(p, l) > 0.1 OR (l.class = p.class AND (l.iscrowd OR inside(p, l))))
        )
    )
    SELECT region_id, mistake AS class, path FROM mistakes JOIN (SELECT region_id, image_id FROM objects) USING (region_id)
    JOIN images USING (image_id) ORDER BY belief DESC, region_id"""

with regionsql.connect(options.library, read_only=True) as db:
    if missing := {options.labels, options.predictions} - db.info().get("objects", {}).keys():
        parser.error(
            f"the library has no objects in the layer {missing.pop()}. Its layers: {', '.join(db.info().get('objects', ())) or 'none'}"
        )
    found = db.results(MISTAKES, {"labels": options.labels, "predictions": options.predictions, "sure": options.sure})
    found.sheet().save(options.sheet)
    for region_id, mistake, path in found:
        print(f"{region_id}  {mistake}  {path}")
