"""One image's regions: numbered, or as the colour paper's triplet (its figure 12)."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from scipy import ndimage

from ..db.statements import Executes
from ..udfs.imaging.color import luv_to_rgb
from .scene import BACKDROP, Scene, load_scene

GAP = 8


def outline(rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """White lines between labels, with a faint dark rim so that they show on white too."""
    line = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
    out = rgb.copy()
    rim = ndimage.binary_dilation(line)
    out[rim] = out[rim] * 0.55
    out[line] = 255
    return out


def _regions(connection: Executes, image_id: int) -> list[tuple]:
    return connection.execute(
        "SELECT region_id, label, color, adcs.shades FROM regions WHERE image_id = ? ORDER BY label",
        [image_id],
    ).fetchall()


def numbered(connection: Executes, image_id: int, side: int = 800) -> Image.Image:
    """The image with each region outlined and its region_id at its deepest point."""
    scene = load_scene(connection, image_id, side)
    image = Image.fromarray(outline(scene.rgb, scene.labels))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(12, side // 45))
    boxes = ndimage.find_objects(scene.labels + 1)
    for region_id, label, _, _ in _regions(connection, image_id):
        if label < len(boxes) and (box := boxes[label]):
            depth = ndimage.distance_transform_edt(np.pad(scene.labels[box] == label, 1))
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            place, text = (int(box[1].start + x - 1), int(box[0].start + y - 1)), str(region_id)
            left, top, right, bottom = pen.textbbox(place, text, font, "mm")
            pen.rounded_rectangle((left - 6, top - 5, right + 6, bottom + 5), 6, "#16181d")
            pen.text(place, text, "white", font, "mm")
    return image


def triplet(connection: Executes, image_id: int, side: int = 480) -> Image.Image:
    """The original, each region in its mean colour, and each region in its own shades."""
    scene = load_scene(connection, image_id, side)
    means, shaded = np.full_like(scene.rgb, BACKDROP), np.full_like(scene.rgb, BACKDROP)
    for _, label, color, shades in _regions(connection, image_id):
        inside = scene.labels == label
        means[inside] = ImageColor.getrgb(color)
        shaded[inside] = _in_shades(scene, inside, np.array([[shade[axis] for axis in "luv"] for shade in shades]))
    gap = np.full((len(means), GAP, 3), 255, np.uint8)
    return Image.fromarray(np.hstack([scene.rgb, gap, means, gap, shaded]))


def _in_shades(scene: Scene, inside: np.ndarray, shades: np.ndarray) -> np.ndarray:
    from ..udfs.imaging.luv import rgb_to_luv
    from ..udfs.quantize.agglomeration import nearest

    pixels = rgb_to_luv(scene.rgb[inside][None]).reshape(3, -1)
    return luv_to_rgb(shades)[nearest(pixels, shades.astype(np.float32))]
