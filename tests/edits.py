"""Real photos, and what people do to them."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from skimage import data as samples

NAMES = ("coffee", "chelsea", "rocket", "astronaut", "immunohistochemistry", "camera", "coins")


@cache
def photo(name):
    return Image.fromarray(getattr(samples, name)()).convert("RGB")


def cropped(left=0, top=0, right=0, bottom=0):
    return lambda image: image.crop(
        np.rint(np.array([left, top, 1 - right, 1 - bottom]) * (image.size * 2)).astype(int).tolist()
    )


def written(image, text, at, size, **style):
    image = image.copy()
    ImageDraw.Draw(image).text(at, text, font=ImageFont.load_default(size), **style)
    return image


def watermarked(image):
    return written(image, "© Agency", (image.width * 0.6, image.height * 0.85), image.width // 14, fill="white")


def invoice(seed, total="128.00"):
    random, page = np.random.default_rng(seed), Image.new("RGB", (850, 1100), "white")
    ImageDraw.Draw(page).rectangle((60, 50, 790, 130), fill="navy")
    for row in range(10):
        ImageDraw.Draw(page).rectangle((60, 300 + 50 * row, 790, 350 + 50 * row), outline="black")
        words = " ".join(random.choice(["order", "garden", "payment", "of", "window"], random.integers(2, 7)))
        page = written(page, words, (80, 315 + 50 * row), 16, fill="black")
    return written(page, f"Total {total}", (600, 900), 12, fill="black")


def shirt(color):
    image = Image.new("RGB", (400, 400), "white")
    outline = [(130, 70), (270, 70), (350, 150), (310, 190), (280, 160), (280, 340), (120, 340), (120, 160), (50, 150)]
    ImageDraw.Draw(image).polygon(outline, fill=color)
    return image


# These leave a copy.
RESHAPINGS = {
    "saved again": lambda image: image,
    "halved": lambda image: image.reduce(2),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "cropped by 6 pixels": lambda image: image.crop((6, 6, *image.size)),
    "cropped on one side": cropped(right=0.15),
    "cropped at a corner": cropped(left=0.2, top=0.2),
    "cropped, turned and halved": lambda image: cropped(bottom=0.15)(image).rotate(270, expand=True).reduce(2),
    "padded": lambda image: ImageOps.pad(image, (image.width + 20, max(image.size) + 100)),
    "padded small": lambda image: ImageOps.pad(image, (image.width * 3 // 4, image.width), color="white"),
    "bordered": lambda image: ImageOps.expand(image, 20, "red"),
}
# These leave the same photo, but no copy.
RETOUCHINGS = {
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    "darker": lambda image: image.point(lambda level: 255 * (level / 255) ** 1.6),
    "grey": lambda image: ImageEnhance.Contrast(image.convert("L")).enhance(1.2).convert("RGB"),
    "watermarked": watermarked,
    "straightened": lambda image: cropped(0.05, 0.05, 0.05, 0.05)(image.rotate(2, Image.Resampling.BICUBIC)),
}
