"""Decoding and preprocessing against Pillow, seen through a model that returns its input."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from cli_support import identity_model, muster, noise, outputs_of, refusal, unit
from PIL import Image, ImageOps

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ANY_SIZE = ["n", 3, "height", "width"]
MEAN = np.array([0.485, 0.456, 0.406])[:, None, None]
DEVIATION = np.array([0.229, 0.224, 0.225])[:, None, None]


def fed(path, preprocess="unit", shape=ANY_SIZE, dtype="float32"):
    return outputs_of(identity_model(shape, dtype), path, "--preprocess", preprocess)["y"][0]


def assert_same(actual, expected, levels=0):
    """Allows for float32, and for this many of a sample's 256 levels."""
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 + levels / 255)


def resize_and_crop(image, shorter, side, resample=Image.BILINEAR, halve=lambda margin: round(margin / 2)):
    """By default as torchvision's Resize and CenterCrop."""
    width, height = (int(shorter * length / min(image.size)) for length in image.size)
    left, top = halve(width - side), halve(height - side)
    return image.resize((width, height), resample).crop((left, top, left + side, top + side))


def write_png(path, width, height, depth, colour_type, rows, interlaced=False):
    """For the kinds that Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("size", [(640, 480), (333, 500), (259, 256), (256, 257), (40, 31), (1500, 300)])
def test_imagenet_is_the_default_and_matches_torchvision(size):
    image = noise(*size)
    image.save("x.png")
    actual = outputs_of(identity_model(ANY_SIZE), "x.png")["y"][0]
    assert_same(actual, (unit(resize_and_crop(image, 256, 224)) - MEAN) / DEVIATION)


def test_imagenet_scales_to_the_size_that_the_model_fixes():
    image = noise(400, 300)
    image.save("x.png")
    expected = (unit(resize_and_crop(image, 342, 299)) - MEAN) / DEVIATION
    assert_same(fed("x.png", "imagenet", ["n", 3, 299, 299]), expected)
    assert_same(fed("x.png", "imagenet", ["n", 299, 299, 3]), expected.transpose(1, 2, 0))


def test_unit_resizes_and_turns_grey_as_the_model_needs():
    image = noise(50, 40)
    image.save("x.png")
    grey = unit(image.convert("L").resize((12, 10), Image.BILINEAR))[0]
    assert_same(fed("x.png", shape=["n", 1, 10, 12]), grey[None])
    assert_same(fed("x.png", shape=["n", 10, 12, 1]), grey[..., None])
    assert_same(fed("x.png", shape=["n", 10, 12]), grey)
    assert_same(fed("x.png", shape=["n", "h", "w", 3], dtype="uint8"), np.asarray(image))
    assert_same(fed("x.png", dtype="float16"), unit(image).astype(np.float16))


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("1", {}),
        ("L", {}),
        ("LA", {}),
        ("RGBA", {}),
        ("P", {}),
        ("P", {"bits": 4, "transparency": 0}),
        ("RGB", {"transparency": (1, 2, 3)}),
    ],
)
def test_each_png_colour_mode(mode, options):
    source = noise(13, 9, channels=4)
    image = source.convert("RGB").quantize(16) if mode == "P" else source.convert(mode)
    image.save("x.png", **options)
    assert_same(fed("x.png"), unit(image))


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_a_16_bit_png_equals_its_8_bit_twin(colour_type, channels):
    image = noise(13, 9, channels=channels)
    write_png("x.png", 13, 9, 16, colour_type, (np.asarray(image, np.uint16) * 257).astype(">u2"))
    assert_same(fed("x.png"), unit(image))


@pytest.mark.parametrize("depth", [2, 4])
def test_a_grey_png_of_few_bits_spans_black_to_white(depth):
    samples = np.asarray(noise(13, 9, channels=1)) >> (8 - depth)
    bits = np.unpackbits(samples[..., None], axis=2)[..., -depth:]
    write_png("x.png", 13, 9, depth, 0, np.packbits(bits.reshape(9, -1), axis=1))
    assert_same(fed("x.png"), np.stack([samples / (2**depth - 1)] * 3))


def test_an_interlaced_png():
    pixels = np.asarray(noise(13, 9))
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    rows = [row for top, down, left, across in passes for row in pixels[top::down, left::across]]
    write_png("x.png", 13, 9, 8, 2, rows, interlaced=True)
    assert_same(fed("x.png"), unit(Image.open("x.png")))


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {}),
        ("RGB", {"progressive": True}),
        ("RGB", {"subsampling": 0, "keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
)
def test_each_jpeg_colour_mode(mode, options):
    Image.frombytes(mode, (37, 29), noise(37, 29, channels=len(mode)).tobytes()).save("x.jpg", **options)
    # Pillow has its own build of libjpeg, and the standard lets decoders differ by one level.
    assert_same(fed("x.jpg"), unit(Image.open("x.jpg")), levels=1)


def test_a_ycck_jpeg():
    Image.frombytes("CMYK", (37, 29), noise(37, 29, channels=4).tobytes()).save("x.jpg")
    # Pillow does not write YCCK, but the last byte of Adobe's marker alone says what the channels mean.
    contents = bytearray(Path("x.jpg").read_bytes())
    contents[contents.index(b"Adobe") + 11] = 2
    Path("x.jpg").write_bytes(contents)
    assert Image.open("x.jpg").info["adobe_transform"] == 2
    assert_same(fed("x.jpg"), unit(Image.open("x.jpg")), levels=1)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
def test_images_are_turned_upright(name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise(7, 5).save(name, exif=exif)
    assert_same(fed(name), unit(ImageOps.exif_transpose(Image.open(name))), levels=name == "x.jpg")


def test_a_small_png_that_claims_to_be_huge_is_refused():
    write_png("x.png", 16000, 16000, 8, 2, [])
    assert "cannot hold 16000x16000 pixels" in refusal("run", identity_model(ANY_SIZE), "x.png")


def test_other_image_formats_are_called_what_they_are():
    noise(4, 4).save("x.jpg", "AVIF")
    assert "'x.jpg' is an AVIF image, not a JPEG, PNG" in refusal("run", identity_model(ANY_SIZE), "x.jpg")


def fed_by_config(image, **config):
    image.save("x.png")
    Path("config.json").write_text(json.dumps(config))
    return fed("x.png", "config.json")


@pytest.mark.parametrize("resample", range(6))
def test_a_config_chooses_the_filter(resample):
    image = noise(90, 20)
    actual = fed_by_config(image, size={"height": 33, "width": 31}, resample=resample, do_rescale=False)
    assert_same(actual / 255, unit(image.resize((31, 33), resample)))


def test_a_tall_image_is_resized_as_by_pillow():
    image = noise(20, 90)
    actual = fed_by_config(image, size=[33, 31], crop_size=[37, 28], resample=3)
    assert_same(actual, unit(image.resize((31, 33), Image.BICUBIC).crop((1, -2, 29, 35))))


def test_configs_of_vit_clip_and_convnext():
    image = noise(91, 60)
    statistics = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.5, 0.5, 0.5], "do_normalize": True}

    def check(expected, **config):
        mean = np.array(statistics["image_mean"])[:, None, None]
        assert_same(fed_by_config(image, **statistics, **config), (unit(expected) - mean) / 0.5)

    def cropped(shorter, side):
        return resize_and_crop(image, shorter, side, Image.BICUBIC, lambda margin: margin // 2)

    check(image.resize((32, 32), Image.BILINEAR), size=32)
    check(cropped(34, 32), size=34, crop_size=32, do_center_crop=True, feature_extractor_type="CLIPFeatureExtractor")
    check(cropped(36, 32), size={"shortest_edge": 32}, crop_pct=0.875, resample=3)
    check(image.resize((384, 384), Image.BICUBIC), size={"shortest_edge": 384}, crop_pct=0.875, resample=3)


def test_mobilevit_flips_the_channels_and_ignores_its_mean():
    image = noise(9, 6)
    config = {"image_processor_type": "MobileViTImageProcessor", "image_mean": 0.5, "image_std": 0.5}
    assert_same(fed_by_config(image, do_resize=False, do_center_crop=False, **config), unit(image)[::-1])


def test_a_key_that_is_left_out_has_the_default_of_the_class():
    """tests/torch compares every class with transformers."""
    image = noise(91, 60)
    statistics = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    actual = fed_by_config(image, image_processor_type="RTDetrImageProcessor", **statistics)
    assert_same(actual, unit(image.resize((640, 640), Image.BILINEAR)))
    actual = fed_by_config(image, feature_extractor_type="ConvNextFeatureExtractor", size=28)
    assert_same(actual, unit(resize_and_crop(image, 32, 28, Image.BICUBIC, lambda margin: margin // 2)) * 2 - 1)


@pytest.mark.parametrize("model", ["repository/model.onnx", "repository/onnx/model.onnx"])
def test_the_config_of_the_model_is_the_default(model):
    image = noise(91, 60)
    image.save("x.png")
    Path(model).parent.mkdir(parents=True)
    Path(identity_model(ANY_SIZE)).rename(model)
    Path("repository/preprocessor_config.json").write_text('{"size": 32}')
    Path("repository/config.json").write_text('{"model_type": "vit"}')
    expected = unit(image.resize((32, 32), Image.BILINEAR)) * 2 - 1
    assert_same(outputs_of(model, "x.png")["y"][0], expected)
    assert "repository/preprocessor_config.json: RGB" in muster("run", model, "x.png").stderr
    assert_same(outputs_of(model, "x.png", "--preprocess", "unit")["y"][0], unit(image))
    muster("run", "model.onnx", Path.cwd() / "x.png", "-o", Path.cwd() / "y.npy", cwd=Path(model).parent)
    assert_same(np.load("y.npy")[0], expected)
    Path("link").symlink_to(Path(model).parent)
    assert_same(outputs_of("link/model.onnx", "x.png")["y"][0], expected)


def test_a_key_that_the_class_does_not_heed_is_ignored():
    image = noise(91, 60)
    image.save("x.png")
    Path("blip.json").write_text(
        '{"image_processor_type": "BlipImageProcessor", "size": 40, "size_divisor": 32, "do_normalize": false}'
    )
    y = outputs_of(identity_model(ANY_SIZE), "x.png", "--preprocess", "blip.json")["y"][0]
    assert_same(y, unit(image.resize((40, 40), Image.BICUBIC)))


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"image_processor_type": "SamImageProcessor", "size": 32}, "is for SamImageProcessor"),
        ({"image_processor_type": "ViTPoseImageProcessor"}, "is for ViTPoseImageProcessor"),
        ({"image_processor_type": "DPTImageProcessor", "ensure_multiple_of": 14}, "sets ensure_multiple_of"),
        ({"size": 32}, "model type 'donut-swin'"),
    ],
)
def test_a_processor_that_cannot_be_matched_is_refused_by_name(config, name):
    noise(8, 8).save("x.png")
    Path("preprocessor_config.json").write_text(json.dumps(config))
    Path("config.json").write_text('{"model_type": "donut-swin"}')
    assert name in refusal("run", identity_model(ANY_SIZE), "x.png")


@pytest.mark.parametrize("shape", [[1, 224, 224], [1, "h", "w"], [28, 28], [3, 32, 32], [3, 256, 192]])
def test_imagenet_is_not_assumed_where_it_cannot_be_meant(shape):
    noise(8, 8).save("x.png")
    assert "--preprocess" in refusal("run", identity_model(["n", *shape]), "x.png")
    muster("run", "model.onnx", "x.png", "--preprocess", "imagenet")


def test_a_config_of_another_size_than_the_model_is_refused():
    noise(8, 8).save("x.png")
    Path("config.json").write_text('{"size": 32}')
    message = refusal("run", identity_model(["n", 3, 24, 24]), "x.png", "--preprocess", "config.json")
    assert "becomes 32x32 by 'config.json', but the model takes 24x24" in message
