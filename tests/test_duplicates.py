"""Deleting all but the first of each group of copies loses no picture."""

import io
import os
import shutil
from itertools import groupby
from pathlib import Path

import imagecodecs
import numpy as np
import pyarrow as pa
import pytest
import tifffile
from edits import NAMES, RESHAPINGS, RETOUCHINGS, cropped, invoice, photo, shirt, written
from helpers import BLUE, bands, cli, encoded
from PIL import ExifTags, Image, ImageCms, ImageEnhance, ImageFilter, ImageOps

from regionsql.duplicates import candidates


def groups(db, **options):
    found = groupby(db.near_duplicates(**options), lambda row: row.group_id)
    return [[Path(row.path).name for row in rows] for _, rows in found]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def among(db, folder):
    """Saves some pictures by name, and gives the library's groups."""

    def find(pictures, **options):
        for name, picture in pictures.items():
            picture.save(folder / name, **({"quality": 60} if name.endswith("jpg") else {"compress_level": 1}))
        db.ingest(folder, workers=0)
        return groups(db, **options)

    return find


@pytest.mark.parametrize("change", RESHAPINGS)
def test_a_copy_follows_its_original(among, change):
    copies = {f"a {name}.jpg": RESHAPINGS[change](photo(name)) for name in NAMES}
    found = among(copies | {f"{name}.png": photo(name) for name in NAMES})
    assert sorted(found) == sorted([f"{name}.png", f"a {name}.jpg"] for name in NAMES)


def test_many_copies_form_one_group_and_retouched_ones_stay_out(among, db):
    changes = RESHAPINGS | RETOUCHINGS
    group, *others = among(
        {"z.png": photo("coffee")} | {f"{name}.jpg": changes[name](photo("coffee")) for name in changes}
    )
    assert (others, group[0], sorted(group[1:])) == ([], "z.png", sorted(f"{name}.jpg" for name in RESHAPINGS))
    assert min(row.distance for row in db.near_duplicates()) > 0
    assert 1 < len(groups(db, max_distance=0.01)[0]) < len(group)
    db.close()
    assert [
        Path(line).name for line in cli("near-duplicates", db.path, "--format", "paths").stdout.splitlines()
    ] == group


def wallpaper(word):
    return written(Image.new("RGB", (1280, 720)), word, (600, 350), 28, fill="white")


def large_photo():
    image = photo("coffee").resize((4500, 3000))
    image.paste("white", (1990, 1390, 2300, 1460))
    return image


def ball(x):
    image = Image.new("RGB", (320, 240), "white")
    image.paste(shirt("red").reduce(4), (x, 70))
    return image


LOOK_ALIKES = {
    "invoices": lambda: map(invoice, range(4)),
    "one digit": lambda: (invoice(0, total) for total in ("125.00", "126.00", "128.00", "123.00")),
    "wallpapers": lambda: map(wallpaper, ["RIVER", "RIVET", "NORTH"]),
    "colourways": lambda: map(shirt, ["blue", "navy", "maroon", "#900000", "teal"]),
    "a slide that grows": lambda: (
        wallpaper("RIVER"),
        written(wallpaper("RIVER"), "bank", (600, 600), 28, fill="white"),
    ),
    "an animation": lambda: map(ball, (20, 40, 120)),
    "a pan": lambda: (photo("coffee").crop((x, 0, x + 480, 400)) for x in range(0, 40, 4)),
    "a tripod": lambda: (photo("rocket"), written(photo("rocket"), "v", (200, 60), 16, fill="black")),
    "signs": lambda: (shirt("black").rotate(angle) for angle in (0, 90, 180)),
    "fine print in a large photo": lambda: (
        written(large_photo(), n, (2000, 1400), 16, fill="black") for n in ("08153", "08163")
    ),
    "a stronger grade": lambda: (photo("rocket"), ImageEnhance.Color(photo("rocket")).enhance(1.25)),
    "blanks": lambda: (Image.fromarray(bands(color)) for color in (BLUE, (99, 150, 230))),
}


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("kind", LOOK_ALIKES)
def test_look_alikes_are_no_copies(among, kind, suffix):
    assert among({f"{place}.{suffix}": each for place, each in enumerate(LOOK_ALIKES[kind]())}) == []


def test_a_copy_is_found_among_its_look_alikes(among):
    pages = {f"{seed}.png": invoice(seed) for seed in range(10)}
    found = among(pages | {"copy.png": ImageOps.mirror(invoice(3)), "small.jpg": invoice(7).reduce(2)})
    assert sorted(map(sorted, found)) == [["3.png", "copy.png"], ["7.png", "small.jpg"]]


def test_the_first_shows_all_of_the_others(among):
    whole = photo("coffee")
    enlarged = cropped(left=0.15)(whole).resize((612, 480))
    assert among({"crop.png": enlarged, "whole.jpg": whole}) == [["whole.jpg", "crop.png"]]


def test_a_sharp_crop_is_not_given_up_for_a_small_whole(among):
    assert among({"crop.png": cropped(left=0.15)(photo("coffee")), "whole.png": photo("coffee").reduce(3)}) == []


@pytest.mark.parametrize("ingested_again", [False, True])
@pytest.mark.parametrize("fate", ["deleted", "overwritten"])
def test_the_first_is_a_file_that_is_there(among, db, folder, fate, ingested_again):
    among({"a.png": photo("coffee"), "b.jpg": photo("coffee"), "c.jpg": photo("coffee").reduce(2)})
    (folder / "a.png").unlink() if fate == "deleted" else photo("rocket").save(folder / "a.png")
    if ingested_again:
        db.ingest(folder, workers=0)
    os.utime(folder / "b.jpg", (1, 1))
    assert groups(db) == [["b.jpg", "c.jpg"]]


def test_a_link_never_goes_before_a_file(among, folder, tmp_path):
    photo("coffee").save(folder / "real.png")
    (folder / "a link.png").symlink_to(folder / "real.png")
    photo("rocket").save(tmp_path / "outside.png")
    (folder / "rocket.png").symlink_to(tmp_path / "outside.png")
    assert among({"small.jpg": photo("rocket").reduce(2)}) == [["real.png", "a link.png"]]


def test_one_file_by_two_paths_is_no_copy_of_itself(among, db, folder, tmp_path):
    among({"a.png": photo("coffee")})
    db.ingest(shutil.copytree(folder, tmp_path / "other"), workers=0)
    assert groups(db) == [["a.png", "a.png"]]
    shutil.rmtree(folder)
    folder.symlink_to(tmp_path / "other")
    assert groups(db) == []


def test_only_an_identical_file_has_the_distance_0(among, db, folder):
    photo("coffee").save(folder / "a.png", compress_level=0)
    shutil.copy(folder / "a.png", folder / "b.png")
    among({"c.png": photo("coffee")})
    assert [row.distance for row in db.near_duplicates()] == [0, 0, 0.001]


@pytest.mark.parametrize("suffix", ["gif", "tif", "webp", "png", "mpo", "heic"])
def test_files_that_share_only_a_first_frame_are_no_copies(among, folder, suffix):
    for name in ("rocket", "chelsea"):
        frames = [photo(each).resize((200, 150)) for each in ("coffee", name)]
        frames[0].save(folder / f"{name}.{suffix}", save_all=True, append_images=frames[1:])
    assert among({}) == []


def test_transparency_is_not_given_up(among):
    cut_out = photo("coffee").convert("RGBA")
    cut_out.paste((128, 128, 128, 0), (0, 0, 150, 100))
    assert among({"cut.png": cut_out.reduce(2), "flat.png": cut_out.convert("RGB")}) == []


def test_a_faded_picture_and_another_class_are_no_copies(among):
    faded, shape = photo("coffee").copy(), np.asarray(shirt("black").convert("L")) < 100
    faded.putalpha(170)
    labels = {f"{value}.png": Image.fromarray(np.uint8(shape * value)) for value in (10, 12)}
    assert among({"faded.png": faded, "solid.png": photo("coffee")} | labels) == []


@pytest.mark.parametrize("original", ["deep", "dated", "plain"])
def test_a_degraded_copy_does_not_go_first(among, folder, original):
    picture, exif = photo("chelsea"), Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:01:02 10:00:00"
    if original == "deep":
        tifffile.imwrite(folder / "original.tif", np.asarray(picture) * np.uint16(257))
        picture.resize((496, 330)).save(folder / "copy.jpg", quality=95)
    elif original == "dated":
        picture.save(folder / "original.jpg", quality=90, exif=exif)
        Image.open(folder / "original.jpg").save(folder / "copy.png", exif=b"")
    else:
        picture.save(folder / "original.jpg", quality=90)
        picture.resize((541, 360)).save(folder / "copy.jpg", quality=25)
        picture.quantize(256).save(folder / "palette.png")
    [group] = among({})
    assert group[0].startswith("original") and any(name.startswith("copy") for name in group)


def scaled(image, scale, how=Image.Resampling.LANCZOS):
    return image.resize((round(image.width * scale), round(image.height * scale)), how)


def pixelated(image):
    box = (60, 250, 84, 274)
    image.paste(image.crop(box).reduce(6).resize((24, 24), Image.Resampling.NEAREST), box)
    return image


def compressed(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


# Each change, and the suffix and quality that it is saved with.
DEGRADINGS = {
    "blurred": (lambda image: image.filter(ImageFilter.GaussianBlur(1)), "jpg", 98),
    "slightly blurred": (lambda image: image.filter(ImageFilter.GaussianBlur(0.5)), "jpg", 92),
    "sharpened": (lambda image: image.filter(ImageFilter.UnsharpMask(1, 50, 0)), "jpg", 95),
    "pixelated in a patch": (pixelated, "jpg", 96),
    "halved and enlarged": (lambda image: scaled(image, 0.5).resize(image.size, Image.Resampling.LANCZOS), "png", 0),
    "enlarged": (lambda image: scaled(image, 2), "jpg", 90),
    "enlarged a little": (lambda image: scaled(image, 1.15, Image.Resampling.BICUBIC), "jpg", 75),
    "enlarged in blocks": (lambda image: scaled(image, 2, Image.Resampling.NEAREST), "png", 0),
    "saved finer": (lambda image: image, "jpg", 96),
    "saved without loss": (lambda image: image, "png", 0),
    "compressed hard, then saved without loss": (lambda image: compressed(image, 40), "png", 0),
    "saved coarser": (lambda image: image, "jpg", 75),
}


@pytest.mark.parametrize("kind", DEGRADINGS)
def test_an_original_is_never_given_up_for_what_was_made_from_it(among, folder, kind):
    change, suffix, quality = DEGRADINGS[kind]
    for name in NAMES:
        photo(name).save(folder / f"original {name}.jpg", quality=85)
        copy = change(Image.open(folder / f"original {name}.jpg").copy())
        copy.save(folder / f"{name}.{suffix}", quality=quality, compress_level=1)
    firsts = [group[0] for group in among({})]
    assert all(first.startswith("original") for first in firsts)
    assert len(firsts) == len(NAMES) or "saved" not in kind


def test_a_large_original_is_not_given_up_for_a_softer_copy(among):
    large = Image.fromarray(np.tile(np.asarray(photo("coffee")), (4, 4, 1)))
    large.paste(photo("rocket").resize((1200, 800)))
    softer = scaled(large, 0.7).resize(large.size, Image.Resampling.LANCZOS)
    assert among({"original.jpg": large, "softer.png": compressed(softer, 95)}) == []


def test_a_sharpened_small_copy_follows_its_original(among):
    small = scaled(photo("coffee"), 0.5).filter(ImageFilter.UnsharpMask(0.7, 60, 0))
    assert among({"original.png": photo("coffee"), "small.png": small}) == [["original.png", "small.png"]]


def test_a_drawing_goes_before_its_larger_jpeg(among, folder):
    invoice(0).save(folder / "copy.jpg", quality=95)
    assert among({"original.png": invoice(0)}) == [["original.png", "copy.jpg"]]


def test_a_stamped_photo_does_not_stand_for_a_small_clean_one(among, folder):
    for name in NAMES[:4]:
        large = scaled(photo(name), 3)
        written(large, "APPROVED 12", (100, 100), 20, fill="red").save(folder / f"stamped {name}.jpg", quality=92)
        scaled(large, 0.25).save(folder / f"{name}.jpg", quality=92)
    assert among({}) == []


VIDEO = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom\0\0\0\x10mdat12345678"


def appending(ending, form, **options):
    def write(path, pixels):
        Image.fromarray(pixels).save(path, form, quality=95, **options)
        path.write_bytes(path.read_bytes() + ending)

    return write


def with_sub_image(path, pixels, **options):
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, subifds=1, photometric="rgb")
        file.write(pixels[::-2, ::2], photometric="rgb", **options)


def jpeg_xl(change):
    return lambda path, pixels: path.write_bytes(imagecodecs.jpegxl_encode(change(pixels), lossless=True))


# By a file's name: how to write it so that it shows some grey pixels. These hold more, and the next ones do not.
HOLDERS = {
    "motion.jpg": appending(VIDEO + bytes(range(256)) * 40, "JPEG"),
    "motion.heic": appending(len(VIDEO + bytes(8)).to_bytes(4) + b"mpvd" + VIDEO, "HEIF"),
    "motion with a gain map.jpg": appending(VIDEO, "MPO", save_all=True, append_images=[Image.new("L", (8, 8))]),
    "archive.jpg": appending(b"PK\3\4" + bytes(range(256)) * 40, "JPEG"),
    "portrait.jpg": appending(b"", "JPEG", xmp=b'<rdf:Description GImage:Data="AAAA"/>'),
    "band.tif": lambda path, pixels: tifffile.imwrite(
        path, np.dstack([pixels, pixels[::-1, :, 0]]), photometric="rgb", extrasamples=["unspecified"]
    ),
    "sub-image.tif": with_sub_image,
    "stack.tif": lambda path, pixels: tifffile.imwrite(
        path, np.stack([pixels[..., 0], pixels[::-1, :, 0]]), imagej=True, truncate=True
    ),
    "layers.tif": lambda path, pixels: tifffile.imwrite(path, pixels, extratags=[(37724, 7, 8, b"8BIMLayr", True)]),
    "film.jxl": jpeg_xl(lambda pixels: np.stack([pixels, pixels[::-1]])),
    "deep.jxl": jpeg_xl(lambda pixels: pixels * np.uint16(257)),
    "deep.ppm": lambda path, pixels: path.write_bytes(b"P6 256 256 65535 " + pixels.repeat(2).tobytes()),
}
PLAIN_FILES = {
    "padded.jpg": appending(bytes(10_000), "JPEG"),
    "pyramid.tif": lambda path, pixels: with_sub_image(path, pixels, subfiletype=1),
    "opaque.tif": lambda path, pixels: Image.fromarray(pixels).convert("RGBA").save(path),
    "still.jxl": jpeg_xl(lambda pixels: pixels),
    "boxed.jxl": lambda path, pixels: path.write_bytes(imagecodecs.jpegxl_encode(pixels, 95, usecontainer=True)),
    "still.heic": appending(b"", "HEIF"),
    "plain.ppm": appending(b"", "PPM"),
    "plain.jp2": appending(b"", "JPEG2000"),
}


@pytest.mark.parametrize("name", HOLDERS | PLAIN_FILES)
def test_a_file_that_holds_more_is_not_deleted(among, folder, name):
    (HOLDERS | PLAIN_FILES)[name](folder / name, np.asarray(photo("camera").reduce(2)))
    assert among({"large.png": photo("camera")}) == ([] if name in HOLDERS else [["large.png", name]])


@pytest.mark.parametrize("name", ["film.jxl", "deep.jxl", "motion.jpg", "still.jxl"])
@pytest.mark.parametrize("is_soft", [False, True])
def test_a_smaller_file_does_not_go_first_for_what_else_it_holds(among, folder, name, is_soft):
    large = scaled(photo("coffee"), 2) if is_soft else photo("coffee")
    (HOLDERS | PLAIN_FILES)[name](folder / name, np.asarray(scaled(large, 0.85)))
    assert among({"large.png": large}) == ([] if name in HOLDERS else [["large.png", name]])


def test_other_fades_are_no_copies(among):
    fade, pixels = np.tile(np.linspace(140, 255, 600).astype(np.uint8), (400, 1)), np.asarray(photo("coffee"))
    assert among({f"{way}.png": Image.fromarray(np.dstack([pixels, fade[:, ::way]])) for way in (1, -1)}) == []


def test_a_link_never_goes_before_the_link_that_it_leads_through(among, folder, tmp_path):
    photo("coffee").save(tmp_path / "outside.png")
    (folder / "b.png").symlink_to(tmp_path / "outside.png")
    (folder / "a.png").symlink_to("b.png")
    assert among({}) == [["b.png", "a.png"]]


def test_a_copy_that_was_shrunk_a_little_and_sharpened(among, folder):
    for name in NAMES[:3]:
        small = photo(name).resize([side * 4 // 5 for side in photo(name).size], Image.Resampling.LANCZOS)
        small.filter(ImageFilter.UnsharpMask(0.7, 60, 2)).save(folder / f"web {name}.jpg", quality=90)
    assert sorted(among({f"{name}.png": photo(name) for name in NAMES[:3]})) == [
        [f"{name}.png", f"web {name}.jpg"] for name in sorted(NAMES[:3])
    ]


def test_a_lossless_original_goes_before_a_fine_jpeg_and_a_thin_one_before_its_enlargement(among, folder):
    photo("coins").save(folder / "coins.jpg", quality=95)
    thin = photo("coffee").crop((0, 200, 500, 216))
    found = among({"coins.png": photo("coins"), "thin.png": thin, "enlarged.png": thin.resize((600, 19))})
    assert ["coins.png", "coins.jpg"] in found and ["enlarged.png", "thin.png"] not in found


def test_copies_of_a_large_photo(among):
    noise = np.random.default_rng(0).normal(0, 4, (2000, 3000, 1))
    large = Image.fromarray((np.asarray(photo("coffee").resize((3000, 2000))) + noise).clip(0, 255).astype(np.uint8))
    copies = {name: RESHAPINGS[name](large) for name in ("halved", "turned", "cropped on one side", "bordered")}
    [group] = among({"original.png": large} | {f"{name}.jpg": each for name, each in copies.items()})
    assert (group[0], len(group)) == ("original.png", 5)


def test_a_copy_that_lost_its_colour_profile(among, folder):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, green = profile.index(b"rXYZ"), profile.index(b"gXYZ")
    profile[red], profile[green] = b"gr"
    photo("coffee").save(folder / "a.png", icc_profile=bytes(profile))
    photo("coffee").save(folder / "b.jpg")
    with pytest.MonkeyPatch.context() as patch:  # No real profile moves the colours this far.
        patch.setattr(candidates, "_BY_WAVES", candidates.Measure(1, 2))
        assert among({}) == [["a.png", "b.jpg"]]


def test_a_group_counts_if_any_of_it_passes(among, db, folder):
    originals = {f"{name}.png": photo(name) for name in NAMES[:3]}
    among(originals | {"copy.jpg": photo("coffee"), "other.jpg": photo("rocket")})
    shutil.copy(folder / "chelsea.png", folder / "twin copy.png")
    assert among({}, where="path LIKE '%copy.%'") == [["chelsea.png", "twin copy.png"], ["coffee.png", "copy.jpg"]]


def test_embeddings_give_candidates(among, db, monkeypatch):
    for measure in ("_BY_COLORS", "_BY_WAVES"):
        monkeypatch.setattr(candidates, measure, candidates.Measure(1, 0))
    assert (
        among({"a.png": photo("coffee"), "b.jpg": cropped(left=0.2)(photo("coffee")), "c.png": photo("rocket")}) == []
    )
    db.execute("ALTER TABLE images ADD COLUMN vector INTEGER")
    db.embed(lambda image, labels: np.tile(image.mean(axis=(0, 1)) - 128, (labels.max() + 1, 1)))
    assert groups(db) == [["a.png", "b.jpg"]]


def test_blobs(db):
    pictures = {"a": photo("coffee"), "b": ImageOps.mirror(photo("coffee")).reduce(2), "c": photo("rocket")}
    pictures |= {total: invoice(0, total) for total in ("125.00", "126.00")}
    db.ingest(pa.table({"name": list(pictures), "image": list(map(encoded, pictures.values()))}), workers=0)
    assert groups(db) == [["a", "b"]]


def test_a_library_with_none(db, photos):
    assert len(db.near_duplicates()) == len(photos.near_duplicates(where="image_id < 2")) == 0
