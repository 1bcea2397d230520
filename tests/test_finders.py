"""The models that find objects. They are tiny, with seeded weights, and transformers is their twin."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from tiny_models import torch, transformers

from regionsql.udfs.errors import ArgumentError, ModelError
from regionsql.udfs.finders import anything, detector, layers, models
from regionsql.udfs.finders.duplicates import distinct
from regionsql.udfs.finders.edges import Sketch
from regionsql.udfs.finders.sam_decoder import Role
from regionsql.udfs.objects.found import Found
from regionsql.udfs.objects.mask import Mask
from regionsql.udfs.values import Window

RGB = np.array(Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize((80, 60)))
SIZE = (80, 60)
LEVELS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
NAMES = {"id2label": {0: "N/A", 1: "cat", 2: "dog"}}
LAYERS = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
RESNET = {"model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1] * 4}
PYRAMID = {"encoder_in_channels": [16, 16, 32], "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
HGNET = {
    "model_type": "hgnet_v2",
    "stem_channels": [3, 8, 8],
    "stage_in_channels": [8, 8, 16, 16],
    "stage_mid_channels": [8] * 4,
    "stage_out_channels": [8, 16, 16, 32],
    "hidden_sizes": [8, 16, 16, 32],
    "out_indices": [2, 3, 4],
}
DETECTORS = {
    "detr": LAYERS | {"backbone_config": RESNET, "num_queries": 9},
    "conditional_detr": LAYERS | {"backbone_config": RESNET, "num_queries": 9},
    "deformable_detr": LAYERS | {"backbone_config": RESNET | {"out_indices": [2, 3, 4]}, "num_queries": 9},
    "rt_detr": LAYERS | PYRAMID | {"backbone_config": RESNET | {"out_indices": [2, 3, 4]}, "num_queries": 9},
    "d_fine": LAYERS | PYRAMID | {"backbone_config": HGNET, "num_queries": 9},
    "yolos": {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 8, "num_detection_tokens": 9},
}


def shaken(model, spread):
    """New weights have no biases and equal scales, which would hide a mistake in using them."""
    for name, weight in model.eval().requires_grad_(False).state_dict().items():
        if weight.is_floating_point():
            weight += spread * (torch.rand_like if name.endswith("running_var") else torch.randn_like)(weight)
    return model


def save(model, folder, **processing):
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(LEVELS | processing))
    return folder


def pixels(size):
    levels = np.array(Image.fromarray(RGB).resize(size, Image.Resampling.BILINEAR)) / 255
    return torch.tensor((levels - LEVELS["image_mean"]) / LEVELS["image_std"]).float().permute(2, 0, 1)[None]


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.fixture(scope="module")
def sam_twin():
    torch.manual_seed(0)
    hiera = {"hidden_size": 8, "embed_dim_per_stage": [8, 16, 32, 64], "blocks_per_stage": [1, 2, 3, 2]}
    config = transformers.Sam2Config(
        vision_config={
            "backbone_config": hiera | {"model_type": "sam2_hiera_det_model", "global_attention_blocks": [5]},
            "backbone_channel_list": [64, 32, 16, 8],
            "backbone_feature_sizes": [[64, 64], [32, 32], [16, 16]],
            "fpn_hidden_size": 32,
        },
        prompt_encoder_config={"hidden_size": 32, "image_size": 256},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 16, "num_attention_heads": 2},
    )
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    return shaken(transformers.Sam2Model(config), 0.2)


@pytest.fixture(scope="module")
def sam_folder(sam_twin, tmp_path_factory):
    return save(sam_twin, tmp_path_factory.mktemp("sam"))


@pytest.fixture(autouse=True)
def tiny_defaults(sam_folder, monkeypatch):
    monkeypatch.setattr(models, "DEFAULT_OUTLINER", str(sam_folder))
    monkeypatch.setattr(models, "_open", {})
    monkeypatch.setattr("regionsql.udfs.meaning.torch_engine._device", lambda: ("cpu", torch.float32))
    monkeypatch.setattr(detector, "_LEAST_BY_SOFTMAX", 0)
    monkeypatch.setattr(detector, "_LEAST_BY_SIGMOID", 0)


@pytest.fixture(params=["as here", "without oneDNN"])
def either_arithmetic(request, monkeypatch):
    if request.param == "without oneDNN":
        monkeypatch.setattr(layers, "_has_onednn", lambda place: False)


def tiny_detector(kind, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **DETECTORS[kind] | NAMES | changes)
    return shaken(transformers.AutoModelForObjectDetection.from_config(config), 0.05)


@pytest.fixture
def detr_folder(tmp_path):
    return save(tiny_detector("detr"), tmp_path / "detr", size={"shortest_edge": 96, "longest_edge": 160})


@pytest.mark.parametrize(
    ("roles", "labels", "has_box"),
    [
        ([Role.TOP_LEFT, Role.BOTTOM_RIGHT], [], True),
        ([Role.INSIDE], [1], False),
        ([Role.INSIDE, Role.OUTSIDE, Role.TOP_LEFT, Role.BOTTOM_RIGHT], [1, 0], True),
    ],
)
def test_sam_draws_what_its_twin_does(sam_twin, either_arithmetic, roles, labels, has_box):
    sam, points = models._sam(), np.random.default_rng(1).random((10, len(roles), 2))
    answers = list(sam.ask(sam.see(RGB, [(256, 256)]), points, roles))
    places = torch.tensor(points[None] * 256 - 0.5).float()
    prompts = {"input_boxes": places[:, :, -2:].flatten(2)} if has_box else {}
    if labels:
        prompts |= {"input_points": places[:, :, : len(labels)], "input_labels": torch.tensor([[labels] * 10])}
    twins = [sam_twin(pixels((256, 256)), **prompts, multimask_output=several) for several in (False, True)]
    logits = [[sketch.logits for sketch in answer.sketches()] for answer in answers]
    assert np.allclose(logits, torch.cat([twin.pred_masks[0] for twin in twins], 1), atol=1e-3)
    assert np.allclose([a.qualities for a in answers], torch.cat([twin.iou_scores[0] for twin in twins], 1), atol=1e-4)


def test_sam_sees_an_oblong_as_its_twin_does(sam_twin):
    seen = models._sam().see(RGB, [(96, 160), (160, 96)])
    fine, middle, _ = sam_twin.get_image_features(pixels((160, 96)), return_dict=True).fpn_hidden_states
    assert seen.fine.shape[:2] == (24, 40)
    assert np.allclose(seen.fine.flatten(0, 1), fine[:, 0], atol=1e-3)
    assert np.allclose(seen.middle.flatten(0, 1), middle[:, 0], atol=1e-3)


def test_a_part_is_drawn_as_in_the_whole():
    sam = models._sam()
    [answer] = sam.ask(sam.see(RGB), np.array([[[0.5, 0.5]]]), [Role.INSIDE])
    whole, part = answer.sketches()[0], answer.sketches((0.3, 0.5, 0.6, 1))[0]
    (x, y), (height, width) = part.corner, part.logits.shape
    assert part.logits.size < whole.logits.size / 4
    assert np.allclose(part.logits, whole.logits[y : y + height, x : x + width], atol=1e-4)


def assert_same_boxes(folder, twin, size=(128, 96)):
    boxes = models.open_detector(folder)._detector.boxes(RGB)
    output = twin(pixel_values=pixels(size))
    scores = output.logits[0].softmax(1) if output.logits.shape[2] == 4 else output.logits[0].sigmoid()
    scores, classes = scores[:, 1:3].max(1)
    corners = transformers.image_transforms.center_to_corners_format(output.pred_boxes[0]).clamp(0, 1)
    rows = np.array([[*box.corners, box.score, box.name == "dog"] for box in boxes])
    expected = torch.column_stack([corners, scores, classes]).numpy()
    assert rows.shape == expected.shape
    assert np.abs(rows[:, None] - expected).max(2).min(0).max() < 1e-4


@pytest.mark.parametrize("kind", DETECTORS)
def test_a_detector_gives_its_twins_boxes(kind, either_arithmetic, tmp_path, capfd):
    twin = tiny_detector(kind)
    save(twin, tmp_path, size={"height": 96, "width": 128})
    capfd.readouterr()
    assert_same_boxes(tmp_path, twin)
    finder = models.open_detector(str(tmp_path))
    assert (finder.name, finder.classes) == (str(tmp_path), {1: "cat", 2: "dog"})
    found = finder.find(RGB, (400, 300))
    assert all(each.mask.within(Window(0, 0, 400, 300)).area == each.mask.area > 0 for each in found)
    assert capfd.readouterr() == ("", "")


def timm_name(name):
    *path, kind, leaf = name.split(".")
    is_norm = kind == "normalization"
    if path[0] == "embedder":
        return f"{'bn1' if is_norm else 'conv1'}.{leaf}"
    step = f"downsample.{is_norm:d}" if path[5] == "shortcut" else f"{'bn' if is_norm else 'conv'}{int(path[6]) + 1}"
    return f"layer{int(path[2]) + 1}.{path[4]}.{step}.{leaf}"


@pytest.mark.parametrize(
    ("kind", "backbone", "is_nested"),
    [("detr", "resnet50", False), ("conditional_detr", "resnet18", True), ("deformable_detr", "resnet18", False)],
)
def test_timms_resnets_need_no_timm(kind, backbone, is_nested, tmp_path):
    from safetensors.torch import load_file, save_file

    shape = {"layer_type": "basic", "hidden_sizes": [64, 128, 256, 512], "depths": [2] * 4}
    shape = (shape if backbone == "resnet18" else {}) | {"out_indices": [2, 3, 4] if "deformable" in kind else [4]}
    twin = tiny_detector(kind, backbone_config=shape | {"model_type": "resnet"})
    for name, weight in twin.model.backbone.named_parameters():
        weight *= 0.3 if "convolution" in name else 1
    weights = load_file(file := save(twin, tmp_path, size=96) / "model.safetensors")
    for name in [name for name in weights if "backbone" in name]:
        inner = timm_name(name.split(".model.")[-1])
        weights[f"model.backbone.conv_encoder.model.{inner}"] = weights.pop(name).clone()
    save_file(weights, tmp_path / "renamed")
    (tmp_path / "renamed").replace(file)
    if is_nested:
        edit_config(tmp_path, backbone_config={"model_type": "timm_backbone", "backbone": backbone})
    else:
        edit_config(tmp_path, backbone_config=None, backbone=backbone, use_timm_backbone=True)
    assert_same_boxes(tmp_path, twin)


def test_bfloat16_is_near_and_is_a_model_of_its_own(detr_folder, monkeypatch):
    def run():
        finder = models.open_detector(detr_folder)
        return finder._detector, np.sort([box.score for box in finder._detector.boxes(RGB)]), finder._sam.see(RGB).fine

    wide = run()
    assert run()[0] is wide[0]
    monkeypatch.setattr("regionsql.udfs.meaning.torch_engine._device", lambda: ("cpu", torch.bfloat16))
    if not torch.cpu._is_avx512_bf16_supported():
        monkeypatch.setattr(layers, "_has_onednn", lambda place: False)
    narrow = run()
    assert narrow[2].dtype == torch.bfloat16
    assert np.allclose(narrow[1], wide[1], atol=0.02)
    assert (narrow[2] - wide[2]).norm() < 0.03 * wide[2].norm()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3)])
def test_pictures_of_any_shape(detr_folder, shape):
    rgb, size = np.zeros((*shape, 3), np.uint8), shape[::-1]
    found = models.open_detector(detr_folder).find(rgb, size)
    found.append(models.open_outliner().outline_one(rgb, size, (0.1, 0.1, 0.9, 0.9), []))
    assert all(each.mask.within(Window(0, 0, *size)).area == each.mask.area for each in found)


def test_models_that_cannot_serve(detr_folder, sam_folder, tmp_path):
    for wanted, message in [(tmp_path / "none", "no model folder"), (sam_folder, "not one of transformers' object")]:
        with pytest.raises(ModelError, match=message):
            models.open_detector(wanted)
    with pytest.raises(ModelError, match="only SAM 2"):
        models.open_anything(detr_folder)
    for opener, wanted in [(models.open_detector, 3), (models.open_anything, print)]:
        with pytest.raises(ArgumentError, match="hub name"):
            opener(wanted)
    edit_config(detr_folder, encoder_layers=2)
    with pytest.raises(ModelError, match=r"lacks \d+ weights"):
        models.open_detector(detr_folder)
    (detr_folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="cannot load"):
        models.open_detector(detr_folder)


def test_a_folder_that_is_saved_again_is_read_again(detr_folder, tmp_path):
    models.open_detector(detr_folder)
    again = save(tiny_detector("detr", id2label={0: "pool"}), tmp_path / "again")
    shutil.rmtree(detr_folder)
    again.rename(detr_folder)
    assert models.open_detector(detr_folder).classes == {0: "pool"}


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    for opener in (models.open_detector, models.open_anything, models.open_outliner):
        with pytest.raises(ModelError, match=r"regionsql\[meaning\]"):
            opener()


def test_a_function_of_masks_needs_no_torch():
    script = """if True:
        import sys, numpy
        from regionsql.udfs.finders.models import open_detector
        [found] = open_detector(lambda _: [{"mask": numpy.eye(4)}]).find(numpy.zeros((4, 4, 3), "u1"), (8, 8))
        assert not {"torch", "transformers"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def block(x, y, width, height):
    return Mask.of(np.ones((height, width), bool), x, y)


BLOCK = block(10, 20, 30, 20).pixels(Window(0, 0, *SIZE))


@pytest.mark.parametrize(
    "mask", [BLOCK, BLOCK[None], Image.fromarray(BLOCK * np.uint8(255)), torch.tensor(BLOCK) * 0.8 + 0.1, BLOCK - 0.7]
)
def test_a_functions_masks(mask):
    def blocks(picture):
        assert (picture.mode, picture.size) == ("RGB", SIZE)
        yield {"mask": mask, "label": np.int64(3), "score": torch.tensor(0.5)}

    finder = models.open_detector(blocks)
    assert finder.name == "function test_a_functions_masks.<locals>.blocks"
    for scale in (1, 10):
        [found] = finder.find(RGB, (80 * scale, 60 * scale))
        assert (found.name, found.score) == ("3", 0.5)
        assert found.mask.iou(block(10 * scale, 20 * scale, 30 * scale, 20 * scale)) > 0.99
    assert not models._open


def test_a_functions_boxes_are_outlined(monkeypatch):
    def filled(self, rgb, boxes):
        return [Sketch(np.full((60, 80), 9.0), (0, 0), SIZE).within(box) for box in boxes]

    monkeypatch.setattr("regionsql.udfs.finders.sam.Sam.in_boxes", filled)
    given = [
        {"box": (100, 0, 120, 9), "class": "outside"},
        {"box": {"xmin": 11, "ymin": 21, "xmax": 39, "ymax": 39}, "label": "cat", "score": 0.7},
        {"box": torch.tensor([51, -5, 99, 9]), "class": "dog", "score": 0.9},
    ]
    found = models.open_detector(lambda picture: given).find(RGB, SIZE)
    assert [(*each[1:3], each.mask.box) for each in found] == [
        ("dog", 0.9, (50, 0, 30, 10)),
        ("cat", 0.7, (10, 20, 30, 20)),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "a list of dicts"),
        ({"box": (0, 0, 5, 5)}, "a list of dicts"),
        ([(0, 0, 5, 5)], "a box or a mask"),
        ([{"bbox": (0, 0, 5, 5)}], "a box or a mask"),
        ([{"box": (0, 0, 5)}], "xmin, ymin"),
        ([{"box": (9, 9, 5, 5)}], "xmin, ymin"),
        ([{"box": (0, 0, 5, float("nan"))}], "xmin, ymin"),
        ([{"box": {"x": 1}}], "xmin, ymin"),
        ([{"mask": BLOCK.T}], r"height and width, \(60, 80\), and gave \(80, 60\)"),
        ([{"mask": "runs"}], "a mask as an array"),
        ([{"mask": BLOCK, "score": "high"}], "a score"),
        ([{"mask": BLOCK, "score": [1, 2]}], "a score"),
        ([{"mask": BLOCK, "class": ["cat"]}], "a class"),
    ],
)
def test_what_a_function_may_not_give(given, message):
    with pytest.raises(ArgumentError, match=f"^function .* must give .*{message}"):
        models.open_detector(lambda picture: given).find(RGB, SIZE)


def test_one_thing_is_one_object():
    horse = Found(block(0, 0, 20, 20), "horse", 0.9)
    repeats = [Found(block(2, 2, 20, 20), "horse", 0.8), Found(block(1, 1, 5, 5), "horse", 0.8)]
    repeats += [Found(block(1, 0, 20, 20), "cow", 0.8), Found(block(0, 0, 0, 0), "horse", 1.0)]
    others = [Found(block(15, 0, 20, 20), "horse", 0.7), Found(block(1, 1, 5, 5), "saddle", 0.6)]
    others += [Found(block(10, 10, 3, 3))]
    assert distinct([*repeats, *others, horse]) == [horse, *others]


@pytest.mark.parametrize("size", [(6000, 4000), (601, 397)])
def test_an_edge_is_smooth_at_any_size(size):
    def depth(x, y):
        return 0.1 - np.hypot(x - 0.4, y - 0.6)

    y, x = np.mgrid[48:88, 44:92] + 0.5
    mask = Sketch(depth(x / 168, y / 112), (44, 48), (168, 112)).mask(size)
    y, x = np.ogrid[: size[1], : size[0]]
    assert mask.iou(Mask.of(depth((x + 0.5) / size[0], (y + 0.5) / size[1]) > 0)) > 0.997


def test_specks_go_and_true_pieces_and_holes_stay():
    logits = np.full((40, 40), -1.0)
    logits[2:22, 2:22] = logits[30:36, 30:36] = 1
    logits[5:10, 5:10] = -1
    specked = logits.copy()
    specked[15, 15], specked[38, 1] = -1, 1
    assert np.array_equal(Sketch(specked, (0, 0), (40, 40)).without_specks().logits, logits)


def test_anything_has_no_class_and_a_limit(monkeypatch):
    def many(self, rgb):
        squares = [block(x, y, 6, 6) for x in range(0, 80, 8) for y in range(0, 56, 8)] * 2
        logits = [square.pixels(Window(0, 0, 80, 64)) * 8.0 - 4 for square in squares]
        return [anything._Candidate(Sketch(each, (0, 0), (80, 64), 0.9), 1, 9, True) for each in logits]

    monkeypatch.setattr(anything, "_POINTS", 16)
    finder = models.open_anything()
    assert all(each.name is None and 0 < each.score <= 1 and each.mask for each in finder.find(RGB, SIZE))
    assert finder.find(np.full_like(RGB, 90), SIZE) == []
    monkeypatch.setattr(anything.Anything, "_candidates", many)
    found = finder.find(RGB, (160, 128))
    assert len(found) == len({each.mask.box for each in found}) == 50


def test_a_small_box_is_seen_from_near_and_drawn_in_its_place(monkeypatch):
    def filled(self, box=None):
        return [Sketch(np.full((256, 256), 9.0), (0, 0), (256, 256), 0.8)] * 4

    monkeypatch.setattr("regionsql.udfs.finders.sam.Answer.sketches", filled)
    rgb = np.zeros((1000, 2000, 3), np.uint8)
    found = models.open_outliner().outline_one(rgb, (6000, 3000), (0.5, 0.9, 0.52, 1), [(0.51, 0.95, True)])
    assert np.allclose(found.mask.box, (3000, 2700, 120, 300), atol=26)
    assert (found.name, found.score) == (None, 0.8)


@pytest.mark.parametrize(
    ("box", "points"), [(None, []), (None, [(0.5, 0.5, False)]), ((0.5, 0, 0.4, 1), []), ((1, 0, 2, 1), [])]
)
def test_a_prompt_that_points_at_nothing(box, points):
    with pytest.raises(ArgumentError):
        models.open_outliner().outline_one(RGB, SIZE, box, points)
