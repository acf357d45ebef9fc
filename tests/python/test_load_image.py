import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import muster

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)


@pytest.fixture
def path(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "noise.png")
    return tmp_path / "noise.png"


@pytest.mark.parametrize("source", [str, lambda path: path, lambda path: path.read_bytes()])
def test_an_image_loads_from_a_path_or_bytes(path, source):
    assert_allclose(muster.load_image(source(path), preprocess="unit"), PIXELS.transpose(2, 0, 1) / 255, rtol=1e-6)


def test_the_default_prepares_for_imagenet(path):
    image = muster.load_image(path)
    assert (image.shape, image.dtype) == ((3, 224, 224), "float32")


def test_a_damaged_image_is_refused(path):
    with pytest.raises(muster.InvalidFileError):
        muster.load_image(path.read_bytes()[:60])
