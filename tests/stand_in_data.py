"""A tiny folder with the layout of the public data sets. A class is a piece of one of scikit-image's photos, tinted."""

import json
from itertools import product

import numpy as np
import shapely
import skimage.data
from helpers import save
from scenes_from_above import fields, garden, shapes_file
from test_rasters import NORTH_UP, geotiff

LAND = ("agricultural", "forest", "harbor", "parkinglot", "denseresidential", "chaparral")
TINTS = np.random.default_rng(0).permutation(list(product((20, 128, 235), repeat=3)))
SKY, HEIGHT, WIDTH = 6, 120, 160


def picture(classes, random):
    photo = skimage.data.astronaut()
    top, left = random.integers(512 - np.array(classes.shape))
    piece = photo[top : top + classes.shape[0], left : left + classes.shape[1]]
    return (0.65 * TINTS[classes] + 0.35 * piece).astype(np.uint8)


def layout(above, left, right, random):
    classes, horizon = np.full((HEIGHT, WIDTH), above, np.uint8), random.integers(35, 70)
    classes[horizon:] = np.where(np.arange(WIDTH) < random.integers(50, 110), left, right)
    return classes


def land_cover(folder):
    samples, land = fields(bands=6, kinds=3)
    for band, number in enumerate("123457"):
        geotiff(folder / f"lsat7_2000_{number}0.tif", samples[..., band])
    geotiff(folder / "strata.tif", land.astype(np.uint8) + 1)
    geotiff(folder / "landsat96_labelled_pixels.tif", np.zeros(land.shape, np.uint8), nodata=0)
    places = list(product(range(10, 190, 30), range(10, 150, 30)))
    plots, kinds = [shapely.Point(NORTH_UP * at).buffer(4) for at in places], [land[y, x] + 1 for x, y in places]
    shapes_file(folder / "landsat96_polygons.shp", plots, id=kinds, label=[f"kind {each}" for each in kinds])


def change(folder):
    before, other = ((fields(bands=6, seed=seed)[0] // 20).astype(np.uint8) for seed in (0, 1))
    changed = np.indices(before.shape[:2])[1] < 30
    geotiff(folder / "2000TM", before)
    geotiff(folder / "2003TM", np.where(changed[..., None], other, before))
    for name, mask in {"change": changed, "unchanged": ~changed}.items():
        save(mask.astype(np.uint8) * 255, folder / f"{name}.bmp")


def naip(folder):
    geotiff(folder / "a.tif", garden(), photometric="RGB", alpha="UNSPECIFIED")
    shapes_file(folder / "a_trees.geojson", [shapely.Point(NORTH_UP * (42, 28))])


def make(folder):
    random = np.random.default_rng(0)

    def labelled(name, stem, classes, label_stem=None):
        save(picture(classes, random), folder / name / "images" / f"{stem}.jpg")
        save(classes, folder / name / "labels" / f"{label_stem or stem}.png")

    for number in range(6):
        labelled("bsds", number, layout(*random.permutation(21)[:3], random), f"{number}_1")
    others = [each for each in range(1, 22) if each != SKY]
    for number in range(12):
        labelled("msrc", f"{number % 2}_{number}_s", layout(SKY, *np.roll(others, 2 * number)[:2], random))
    for number in range(4):
        labelled("coco", number, layout(1, 2, 3 + number // 3, random))
    (folder / "coco" / "classes.txt").write_text("void\nsky\ngrass\nroad\nwater\n")
    for kind, number in product(range(3), range(4)):
        classes = layout(kind, kind + 3, 6 + number, random)
        save(picture(classes, random), folder / "corel" / f"kind{kind}" / f"{number}.jpg")
    for name, kinds, count, side in (("ucmerced", LAND, 6, 256), ("vistex", "abcd", 4, 128)):
        for (kind, title), number in product(enumerate(kinds), range(count)):
            save(picture(np.full((side, side), kind), random), folder / name / title / f"{number}.jpg")

    for name, make_set in {"landcover": land_cover, "change": change, "naip": naip}.items():
        (place := folder / "aerial" / name).mkdir(parents=True)
        make_set(place)

    square = {
        "category_id": 1,
        "iscrowd": 0,
        "area": 225,
        "bbox": [9, 9, 15, 15],
        "segmentation": [[9, 9, 24, 9, 24, 24, 9, 24]],
    }
    instances = {"images": [], "categories": [{"id": 1, "name": "person"}], "annotations": []}
    for number in (1, 2):
        save(
            skimage.data.astronaut()[: 4 * HEIGHT : 4, number * 10 : number * 10 + 3 * WIDTH : 3],
            folder / "instances" / "images" / f"{number}.jpg",
        )
        instances["images"].append({"id": number, "file_name": f"{number}.jpg", "width": WIDTH, "height": HEIGHT})
        instances["annotations"].append(square | {"id": number, "image_id": number})
    (folder / "instances" / "instances.json").write_text(json.dumps(instances))
    return folder
