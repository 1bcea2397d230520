"""Why a row kernel stops, in the words of the stored macros. A kernel gives the place of its cause here, and 0 for none."""

from .values import CUES, MAX_DIMENSIONS, MAX_NODES, MCM_SIZE, SKETCH_SIZE, TURNLESS_CUES

CAUSES = (
    "",
    "malformed adcs value: it has no shades",
    "malformed adcs value: a shade holds NULL, NaN or infinity",
    "malformed adcs value: its shares must not be negative, and must sum to 1",
    "malformed adcs value: its self term does not match its shades",
    f"malformed texture value: cues must hold {CUES} numbers",
    f"malformed texture value: mcm must hold {MCM_SIZE} numbers",
    f"malformed graph value: it must have 1 to {MAX_NODES} nodes",
    f"malformed graph value: a color must hold {SKETCH_SIZE} numbers and a texture {TURNLESS_CUES}",
    "malformed graph value: its weights must sum to 1, and its places be finite",
    "these embeddings come from two different models, and cannot be compared",
    f"malformed embedding: its vector must hold 1 to {MAX_DIMENSIONS} numbers",
    "malformed spectrum: mean and std must have an entry for each band",
    "this vector has not as many numbers as the embeddings that it is compared with",
)
SOUND, NO_SHADES, NOT_FINITE, BAD_SHARES, BAD_SELF, BAD_CUES, BAD_MCM, BAD_NODES, BAD_LOOK, BAD_WEIGHTS = range(10)
TWO_MODELS, BAD_VECTOR, BAD_SPECTRUM, BAD_WIDTH = range(10, len(CAUSES))
