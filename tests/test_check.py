import pytest
from helpers import cli

from regionsql.analyze.check import _SCANS, INVARIANTS

DAMAGE = {
    "images whose rating is not from -1 to 5": "UPDATE images SET xmp = {'rating': 7} WHERE image_id = 1",
    "regions of no image": "DELETE FROM images WHERE image_id = 1",
    "previews of no image": "DELETE FROM images WHERE image_id = 1",
    "images with no region": "DELETE FROM regions WHERE image_id = 2",
    "images with no preview": "DELETE FROM previews WHERE image_id = 2",
    "images with two previews": "INSERT INTO previews FROM previews WHERE image_id = 2",
    "images with no size": "UPDATE images SET width = 0 WHERE image_id = 2",
    "paths stored twice": "UPDATE images SET path = 'x' WHERE image_id < 3",
    "paths whose tiles differ in content": "UPDATE images SET path = 'x', tile_x = image_id WHERE image_id < 3",
    "image ids that will be given out again": "UPDATE regionsql_library SET next_image_id = 3",
    "region ids that will be given out again": "UPDATE regionsql_library SET next_region_id = 3",
    "images whose labels do not count from 0": "UPDATE regions SET label = 0 WHERE region_id = 2",
    "images whose regions cover more than the whole": "UPDATE regions SET area = 0.9 WHERE region_id < 3",
    "regions with impossible geometry": "UPDATE regions SET cx = 'nan' WHERE region_id = 2",
    "regions whose Peano index is not their centroid's": "UPDATE regions SET peano = 0 WHERE region_id = 2",
    "regions with a malformed mean colour": "UPDATE regions SET color = 'red' WHERE region_id = 2",
    "regions with malformed shades": "UPDATE regions SET adcs = struct_update(adcs, shades := adcs.shades[2:])",
    "regions with a malformed texture": "UPDATE regions SET texture = {mcm: texture.mcm, cues: [1]} WHERE region_id = 2",
    "images with a malformed graph": "UPDATE images SET graph = struct_update(graph, nodes := graph.nodes[2:])",
    "images whose graph names a region that is gone": "DELETE FROM regions WHERE region_id = 2",
    "images with an edge to no region of theirs": "UPDATE edges SET dst = 60 WHERE src = 1",
    "images with an edge to a region that is gone": "UPDATE edges SET dst = 99999 WHERE src = 1",
    "images with an edge that has no converse, or is stored twice": "DELETE FROM edges WHERE src = 1",
    "regions whose neighbours are not their edges": "DELETE FROM edges WHERE image_id = 1",
    "objects with the id of a region": "UPDATE objects SET region_id = label - 99999",
    "images whose objects share a label, or have a region's": "UPDATE objects SET label = 100000",
    "objects with a malformed mask": "UPDATE objects SET object_mask = struct_update(object_mask, edges := object_mask.edges[2:])",
    "objects whose geometry is not their mask's": "UPDATE objects SET area = area / 2",
    "paths with two errors": "INSERT INTO ingest_errors VALUES ('a', 'x', NULL), ('a', 'y', NULL)",
    "regions whose self term or sketch does not match their shades": "UPDATE regions SET adcs = struct_update(adcs, self := 1)",
    "images whose previews are damaged or do not match their regions": "UPDATE previews SET label_map = 'x' WHERE image_id = 2",
    "regions whose embedding is malformed, or of another model": "UPDATE regions SET meaning = (1, [1], 0)",
    "images whose embedding is malformed, or of another model": "UPDATE images SET scene_meaning = (1, [1], 0)",
    "tags on no image or region": "INSERT INTO region_tags VALUES (1, 60, 'sky')",
    "missing macros": "DROP MACRO above",
    "faults in the settings": "UPDATE ingest_settings SET value = '0' WHERE name = 'granularity'",
}


@pytest.mark.parametrize("complaint", [*INVARIANTS, *_SCANS])
def test_each_kind_of_damage_is_found(editable, complaint):
    if "objects" in complaint:
        editable.add_objects({editable.file(1): [editable.labels(1) == each for each in (0, 1)]})
    editable.execute(DAMAGE[complaint])
    assert any(line.startswith(f"{complaint} (") for line in editable.check())


@pytest.mark.parametrize(
    ("change", "is_fault"),
    [
        ("sketch := NULL", False),
        ("sketch := adcs.sketch[2:]", True),
        ("sketch := [NULL] || adcs.sketch[2:]", True),
        ("sketch := [adcs.sketch[1] + 0.001] || adcs.sketch[2:]", True),
        ("self := NULL", True),
        ("self := 'nan'", True),
    ],
)
def test_just_the_regions_with_a_wrong_summary_are_named(editable, change, is_fault):
    editable.execute(f"UPDATE regions SET adcs = struct_update(adcs, {change}) WHERE region_id = 7")
    assert editable.check() == ["regions whose self term or sketch does not match their shades (1): 7"] * is_fault


@pytest.mark.parametrize(
    "change",
    [
        "thumbnail = thumbnail[:octet_length(thumbnail) // 2]",
        "thumbnail = label_map",
        "thumbnail = ''",
        "label_map = label_map[:octet_length(label_map) // 2]",
        "label_map = thumbnail",
        "label_map = (SELECT label_map FROM previews WHERE image_id = 1)",
    ],
)
def test_just_the_images_with_a_wrong_preview_are_named(editable, change):
    editable.execute(f"UPDATE previews SET {change} WHERE image_id = 3")
    assert editable.check() == ["images whose previews are damaged or do not match their regions (1): 3"]


def test_faults_in_many_batches_are_all_found_in_order(editable):
    editable.execute(
        """INSERT INTO regions SELECT * EXCLUDE (n) REPLACE (
            100000 + n AS region_id, if(n % 20000 = 1, struct_update(adcs, self := 9), adcs) AS adcs
        ) FROM (FROM regions WHERE region_id = 1), range(70000) t(n) ORDER BY n"""
    )
    line = "regions whose self term or sketch does not match their shades (4): 100001, 120001, 140001, 160001"
    assert line in editable.check()


@pytest.mark.parametrize("cx", ["1", "-0.1", "'nan'", "'inf'"])
def test_a_centroid_off_the_grid_hides_no_other_fault(editable, cx):
    editable.execute(
        f"UPDATE regions SET cx = {cx} WHERE region_id = 2; UPDATE regions SET peano = 0 WHERE region_id = 3"
    )
    assert "regions whose Peano index is not their centroid's (1): 3" in editable.check()


def test_the_command_line(editable, photo_library):
    assert (cli("check", photo_library).returncode, cli("check", photo_library).stdout) == (0, "ok\n")
    editable.execute("DROP TABLE edges").close()
    done = cli("check", editable.path)
    assert done.returncode == 1 and "edges does not exist" in done.stdout


def test_prune_clears_what_a_delete_left(editable):
    editable.execute("DELETE FROM images WHERE image_id = 1")
    assert (editable.prune(), editable.check()) == ([], [])
