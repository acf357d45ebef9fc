"""Each processor class against transformers itself: a config gives the same pixels, or is refused by name."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import IMAGE_PROCESSOR_MAPPING_NAMES

import muster

MANUAL = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text()
CLASSES = re.split(r",\s|\sand\s", re.search(r"The classes\sare\s([^.]*)", MANUAL)[1])
SMALL = {"size": {"height": 41, "width": 33}, "crop_size": {"height": 30, "width": 27}}
CHANGES = [
    {},
    {"size": 47, "crop_size": 40},
    {"size": 47, "crop_size": 52, "max_size": 60},
    {"size": 47, "crop_size": 40, "default_to_square": True},
    {"size": {"shortest_edge": 47}, "crop_size": 33, "crop_pct": 0.8},
    {"size": {"shortest_edge": 47, "longest_edge": 60}, "crop_size": 21},
    {"size": [40, 40], "crop_size": [31, 37], "do_center_crop": True},
    SMALL | {"do_center_crop": False, "do_normalize": True, "resample": 1},
    SMALL | {"do_center_crop": None, "do_normalize": None, "do_pad": None},
    SMALL | {"do_normalize": False, "do_flip_channel_order": False, "rescale_offset": True, "include_top": False},
    SMALL | {"do_rescale": False, "image_mean": [9, 8, 7], "image_std": [90, 80, 70], "do_pad": True},
    {"do_resize": False, "rescale_factor": 0.01, "rescale_offset": True},
]


@pytest.fixture
def folder(tmp_path):
    for number, shape in enumerate([(60, 91, 3), (135, 52, 3)]):
        Image.fromarray(np.random.default_rng(number).integers(0, 256, shape, np.uint8)).save(
            tmp_path / f"{number}.png"
        )
    return tmp_path


def compare(folder, config):
    """Returns whether both take the config."""
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    for path in folder.glob("*.png"):
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
            options = {"apply_ocr": False} if hasattr(processor, "apply_ocr") else {}
            expected = np.asarray(processor(Image.open(path), **options)["pixel_values"][0])
        except (ValueError, AttributeError, TypeError):  # not every class fails cleanly
            return False
        try:
            actual = muster.load_image(path, folder / "preprocessor_config.json").numpy()
        except muster.UnsupportedError as error:
            assert any(key in str(error) for key in config)
            return False
        # DINOv3 resizes floats, where Pillow rounds to a level after each axis.
        level = np.ptp(expected) / 150 if "DINOv3" in type(processor).__name__ else 0
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5 + level, err_msg=str(config))
    return True


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_gives_what_it_gives_in_transformers(folder, name):
    compared = 0
    for changes in CHANGES:
        compared += compare(folder, {"image_processor_type": f"{name}ImageProcessor"} | changes)
    assert compared >= 5


def test_the_model_type_chooses_the_class_as_in_transformers(folder):
    known = 0
    for model_type, classes in IMAGE_PROCESSOR_MAPPING_NAMES.items():
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
        (folder / "preprocessor_config.json").write_text("{}")
        try:
            by_type = muster.load_image(folder / "0.png", folder / "preprocessor_config.json").numpy()
        except muster.UnsupportedError as error:
            assert f"'{model_type}'" in str(error)
            continue
        (folder / "named.json").write_text(json.dumps({"image_processor_type": classes["torchvision"]}))
        np.testing.assert_array_equal(by_type, muster.load_image(folder / "0.png", folder / "named.json").numpy())
        known += 1
    assert known >= len(CLASSES)
