"""WebP, TIFF, GIF and BMP against Pillow's pixels."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from cli_support import identity_model, noise
from cli_support import muster as command
from PIL import Image, ImageOps

import muster

KINDS = [
    *(("WEBP", mode, {"lossless": is_so}) for mode in ("RGB", "RGBA") for is_so in (False, True)),
    *(("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")),
    *(("TIFF", "RGB", {"compression": name}) for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")),
    ("TIFF", "1", {"compression": "group4"}),
    ("TIFF", "RGBA", {"compression": "tiff_lzw", "strip_size": 500}),
    ("TIFF", "RGB", {"big_tiff": True}),
    *(("GIF", mode, {"interlace": is_so}) for mode in ("1", "L", "P") for is_so in (False, True)),
    ("GIF", "P", {"transparency": 3, "comment": "a" * 600}),
    *(("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
]
FORMATS = ["WEBP", "TIFF", "GIF", "BMP"]


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(source):
    return np.rint(muster.load_image(source, "unit").numpy() * 255).transpose(1, 2, 0)


def assert_as_pillow(contents):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(contents))).convert("RGB")
    np.testing.assert_array_equal(pixels(contents), expected)


def replaced(contents, old, new):
    assert contents.count(old) == 1
    return contents.replace(old, new)


def tiff_tag(tag, kind, number):
    return struct.pack("<HHII", tag, kind, 1, number)


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS, ids=str)
def test_each_kind_gives_pillows_pixels(kind, mode, options):
    image = noise(37, 21, channels=4)
    if mode == "CMYK":
        image = Image.frombytes(mode, image.size, image.tobytes())
    assert_as_pillow(
        encoded(image.convert(mode) if "A" in mode else image.convert("CMYK").convert(mode), kind, **options)
    )


@pytest.mark.parametrize("kind", ["WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright = noise(7, 5)
    turns = [
        None,
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_90",
        "TRANSVERSE",
        "ROTATE_270",
    ]
    stored = upright.transpose(Image.Transpose[turns[orientation - 1]]) if orientation > 1 else upright
    np.testing.assert_array_equal(pixels(encoded(stored, kind, exif=exif, lossless=True)), upright)


@pytest.mark.parametrize("kind", ["WEBP", "TIFF", "GIF"])
def test_the_first_of_several_frames_is_read(kind):
    assert_as_pillow(encoded(noise(9, 8), kind, save_all=True, append_images=[noise(9, 8, seed=1)]))


def test_a_tiff_with_premultiplied_alpha_is_divided_by_it():
    contents = encoded(noise(9, 8, channels=4), "TIFF")
    assert_as_pillow(replaced(contents, tiff_tag(338, 3, 2), tiff_tag(338, 3, 1)))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    "colours", [("minisblack", 1), ("minisblack", 2), ("rgb", 3), ("rgb", 4), ("separated", 4)], ids=str
)
@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_every_layout_of_a_tiff_gives_the_same_pixels(dtype, colours, tile, planes):
    photometric, channels = colours
    samples = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (37, 45, channels), dtype)
    stored = samples.transpose(2, 0, 1) if planes == "separate" else samples
    file = io.BytesIO()
    layout = {"tile": tile, "planarconfig": planes if channels > 1 else None, "byteorder": ">"}
    tifffile.imwrite(file, stored.squeeze(), photometric=photometric, **layout)
    mode = "CMYK" if photometric == "separated" else ["L", "LA", "RGB", "RGBA"][channels - 1]
    upper = (samples >> 8 * (samples.itemsize - 1)).astype(np.uint8)
    np.testing.assert_array_equal(
        pixels(file.getvalue()), Image.frombytes(mode, (45, 37), upper.tobytes()).convert("RGB")
    )


def test_sixteen_bits_are_reduced_to_their_upper_eight():
    samples = np.random.default_rng(0).integers(0, 1 << 16, (5, 7), np.uint16)
    for source in (Image.fromarray(samples), encoded(Image.fromarray(samples), "TIFF")):
        np.testing.assert_array_equal(pixels(source), np.dstack([samples >> 8] * 3))


@pytest.mark.parametrize("options", [{}, {"transparency": 5}])
def test_a_gifs_frame_may_be_smaller_than_its_canvas(options):
    contents = encoded(noise(9, 8).convert("P"), "GIF", **options)
    contents = contents[:6] + struct.pack("<HH", 15, 12) + contents[10:]
    assert_as_pillow(replaced(contents, b"," + struct.pack("<4H", 0, 0, 9, 8), b"," + struct.pack("<4H", 2, 3, 9, 8)))


@pytest.mark.parametrize(
    ("bits", "masks", "height"), [(16, (), 5), (16, (0xF800, 0x7E0, 0x1F), 5), (24, (), -5), (4, (), 5), (32, (), 5)]
)
def test_bitmaps_that_pillow_reads_but_does_not_write(bits, masks, height):
    random = np.random.default_rng(0)
    tables = struct.pack(f"<{len(masks)}I", *masks) + random.bytes(64 if bits == 4 else 0)
    info = struct.pack("<IiiHHI20x", 40, 31, height, 1, bits, 3 if masks else 0)
    rows = random.bytes((31 * bits + 31) // 32 * 4 * abs(height))
    assert_as_pillow(b"BM" + struct.pack("<III", 0, 0, 54 + len(tables)) + info + tables + rows)


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS, ids=str)
def test_a_truncated_file_is_refused_or_whole(kind, mode, options):
    contents = encoded(noise(40, 24).convert(mode), kind, **options)
    whole, refused = pixels(contents), 0
    lengths = range(0, len(contents), len(contents) // 40)
    for length in lengths:
        try:
            np.testing.assert_array_equal(pixels(contents[:length]), whole)
        except muster.InvalidFileError:
            refused += 1
    assert refused >= len(lengths) - 2


def claiming(kind, side):
    contents = encoded(noise(9, 8), kind, exif=b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0" if kind == "WEBP" else b"")
    if kind == "TIFF":
        return replaced(
            replaced(contents, tiff_tag(256, 4, 9), tiff_tag(256, 4, side)), tiff_tag(257, 4, 8), tiff_tag(257, 4, side)
        )
    if kind == "WEBP":
        return contents[:20] + b"\x02\0\0\0" + (side - 1).to_bytes(3, "little") * 2 + contents[30:]
    if kind == "GIF":
        return replaced(contents, b"," + struct.pack("<4H", 0, 0, 9, 8), b"," + struct.pack("<4H", 0, 0, side, side))
    return contents[:18] + struct.pack("<ii", side, side) + contents[26:]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(("side", "message"), [(60000, "60000x60000 pixels; the limit"), (16000, "truncated")])
def test_a_file_that_claims_to_be_huge_is_refused(kind, side, message):
    with pytest.raises(muster.InvalidFileError, match=message):
        muster.load_image(claiming(kind, side))


def test_a_tiff_of_floats_is_refused():
    with pytest.raises(muster.InvalidFileError, match="floating-point"):
        muster.load_image(encoded(noise(4, 4).convert("F"), "TIFF"))


def test_a_folder_is_searched_to_any_depth_and_by_content(in_empty_folder):
    files = {"a.jpg": "WEBP", "b/c/d.dat": "TIFF", "b/e": "GIF", "f.BMP": "BMP", ".cache/g.gif": "GIF", "h.nef": "TIFF"}
    for seed, (name, kind) in enumerate(files.items()):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        noise(5, 4, seed).save(Path("set", name), kind)
    Path("set/b/cut.tif").write_bytes(Path("set/h.nef").read_bytes()[:-9])
    Path("set/b/notes.txt").write_text("BMW, Fiat and other cars")
    Path("set/b/up").symlink_to("..")
    Path("set/again").symlink_to("b")
    Path("other").mkdir()
    noise(5, 4).save("other/i.png")
    Path("set/linked").symlink_to("../other")

    model = identity_model(["n", 3, 4, 5])
    result = command("run", model, "set", "--preprocess", "unit", "-o", "y.npz", "--json", status=1)
    rows = Path("y.rows.txt").read_text().split()
    assert rows == ["set/a.jpg", "set/b/c/d.dat", "set/b/e", "set/f.BMP", "set/linked/i.png"]
    expected = [np.asarray(Image.open(row).convert("RGB")).transpose(2, 0, 1) / 255 for row in rows]
    np.testing.assert_allclose(np.load("y.npz")["y"], expected, rtol=1e-6)
    assert json.loads(result.stdout)["skipped"] == ["set/b/cut.tif"]
    assert ".cache/, b/notes.txt, h.nef" in result.stderr


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_a_pillow_image_gives_what_its_file_does(mode):
    image = noise(300, 200).convert(mode)
    np.testing.assert_array_equal(muster.load_image(image), muster.load_image(encoded(image, "TIFF")))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_an_array_of_pixels_is_an_image_however_it_is_laid_out(channels):
    image = noise(7, 5, channels=channels)
    for array in (np.asarray(image), np.asfortranarray(image), muster.tensor(np.array(image))):
        np.testing.assert_array_equal(pixels(array), image.convert("RGB"))
    np.testing.assert_array_equal(pixels(np.frombuffer(encoded(image, "PNG"), np.uint8)), image.convert("RGB"))


@pytest.mark.parametrize(("shape", "dtype"), [((5, 7, 3), "float32"), ((3, 5, 7), "uint8"), ((0, 7), "uint8")])
def test_an_array_that_is_no_image_is_refused(shape, dtype):
    with pytest.raises(ValueError, match=rf"must be uint8\[height, width\].* not {dtype}"):
        muster.load_image(np.zeros(shape, dtype))
