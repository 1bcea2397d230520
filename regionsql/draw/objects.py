"""One image's objects in a layer, each in the colour of its class and with its name."""

import numpy as np
from duckdb import DuckDBPyConnection
from PIL import Image, ImageDraw
from scipy import ndimage

from ..db.statements import among, literal
from ..pixels.originals import stored_image
from ..pixels.stage import tiles_of_file
from ..storage.stored_objects import stored_objects
from ..udfs.values import Window
from .scene import photo, shown_pixels
from .shades import distinct_color
from .text import font_for, one_line, title

_TINT = 0.3


def named(connection: DuckDBPyConnection, image_id: int, layer: str, side: int = 800) -> Image.Image:
    """With those of other tiles that reach into it."""
    row = stored_image(connection, image_id)
    places, picture = tiles_of_file(connection, image_id, row), photo(row, side)
    chosen = f"layer = {literal(layer)} AND {among('image_id', list(places))}"
    found = stored_objects(connection, chosen, "class", "score")
    numbers = {name: place for place, name in enumerate(sorted({each["class"] or "" for each in found}))}
    rgb, whole, chips = np.array(picture), Window(0, 0, *picture.size), []
    for each in sorted(found, key=lambda each: -each["mask"].area):
        if mask := each["mask"].moved(*places[each["image_id"]][:2]).within(places[image_id]):
            box, held = shown_pixels(mask, places[image_id], picture.size)
            # With no class, the colour tells neighbours apart.
            color = distinct_color(numbers[each["class"]] if each["class"] else each["region_id"])
            part, depth = rgb[box.slices(whole)], ndimage.distance_transform_edt(np.pad(held, 1))[1:-1, 1:-1]
            part[held] = part[held] * (1 - _TINT) + np.multiply(color, _TINT)
            part[held & (depth <= 2)] = color
            top = int(held.any(axis=1).argmax())
            text = one_line(f"{each['region_id']} {title(each['class'], each['score'])}")
            chips.append((text, color, box.x + int(np.median(np.flatnonzero(held[top]))), box.y + top))
    image = Image.fromarray(rgb)
    pen, taken = ImageDraw.Draw(image), list[Window]()
    for text, color, x, y in chips:
        font = font_for(text)
        width, height = round(pen.textlength(text, font)) + 8, 17
        # Above its object, or in the nearest line that is free.
        left = max(0, min(x - width // 2, image.width - width))
        tops = (max(0, min(y + line * height, image.height - height)) for line in (-1, -2, 0, -3, 1))
        spots = [Window(left, top, width, height) for top in tops]
        taken.append(spot := next((each for each in spots if not any(map(each.meets, taken))), spots[0]))
        pen.rounded_rectangle((spot.x, spot.y, spot.x + width - 1, spot.y + height - 1), 4, color)
        pen.text((spot.x + 4, spot.y + height / 2), text, "black", font, "lm")
    return image
