// Agreement with Pillow is tested in tests/python.

#include <png.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "formats/images/preprocessor.hpp"
#include "formats/images/preprocessor_config.hpp"
#include "formats/samples.hpp"
#include "support/errors.hpp"

#include <jpeglib.h>

namespace muster::formats {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;

Image ramp(Extent size) {
    Image image = Image::black(size, 3);
    std::iota(image.samples.begin(), image.samples.end(), 0);
    return image;
}

std::string as_png(const Image& image) {
    png_image png{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(image.size.width),
                  .height = static_cast<png_uint_32>(image.size.height),
                  .format = PNG_FORMAT_RGB};
    std::string file(PNG_IMAGE_PNG_SIZE_MAX(png), '\0');
    png_alloc_size_t size = file.size();
    EXPECT_TRUE(png_image_write_to_memory(&png, file.data(), &size, 0, image.samples.data(), 0, nullptr));
    return file.substr(0, size);
}

std::string as_jpeg(Image image, bool progressive) {
    jpeg_error_mgr errors{};
    jpeg_compress_struct encoder{.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&encoder);
    std::string file(1 << 16, '\0');
    auto* start = reinterpret_cast<unsigned char*>(file.data());
    unsigned long size = file.size();
    jpeg_mem_dest(&encoder, &start, &size);
    encoder.image_width = static_cast<JDIMENSION>(image.size.width);
    encoder.image_height = static_cast<JDIMENSION>(image.size.height);
    encoder.input_components = 3;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    if (progressive) jpeg_simple_progression(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    for (int64_t y = 0; y < image.size.height; ++y) {
        JSAMPROW row = image.row(y);
        jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    return file.substr(0, size);
}

/// A size of 0 stands for a symbolic axis.
ValueInfo input_of(const Shape& shape, DType dtype = DType::f32) {
    std::vector<Dimension> axes;
    for (const int64_t size : shape) axes.push_back(size > 0 ? Dimension{size} : Dimension{});
    return {"x", dtype, axes};
}

TEST(Images, SurviveDamage) {
    const Image image = ramp({9, 7});
    EXPECT_EQ(decode_image(bytes_of(as_png(image))).samples, image.samples);
    for (const std::string& file : {as_png(image), as_jpeg(image, false), as_jpeg(image, true)}) {
        EXPECT_EQ(decode_image(bytes_of(file)).size, image.size);
        EXPECT_GT(count_refusals_of_damage(file, [](Bytes bytes) { decode_image(bytes); }), file.size());
    }
}

TEST(Images, AreRefusedWhenASmallJpegClaimsToBeHuge) {
    std::string file = as_jpeg(ramp({8, 8}), false);
    const size_t sides = file.find("\xff\xc0") + 5;
    file.replace(sides, 4, "\xf0\x01\xf0\x01");
    EXPECT_THAT([&] { decode_image(bytes_of(file)); }, fails_with(ErrorCode::invalid_file, "61441x61441 pixels"));
    file.replace(sides, 4, "\x30\x01\x30\x01");
    EXPECT_THAT([&] { decode_image(bytes_of(file)); }, fails_with(ErrorCode::invalid_file, "premature end"));
}

TEST(Resize, IsBlackWhereTheWindowOverhangs) {
    const Image image{{1, 2}, 1, {10, 20}};
    EXPECT_THAT(resize(image, {1, 2}, Filter::bicubic, {-1, 1, {3, 2}}).samples, ElementsAre(0, 0, 20, 0, 0, 0));
}

TEST(ImageInput, FollowsTheDeclaredShape) {
    const auto shape_for = [](const Shape& declared) {
        const ImageInput input = ImageInput::of(input_of(declared));
        return input.shape_for(input.size_or({50, 60}));
    };
    EXPECT_EQ(shape_for({0, 3, 8, 9}), (Shape{1, 3, 8, 9}));
    EXPECT_EQ(shape_for({4, 0, 0, 3}), (Shape{1, 50, 60, 3}));
    EXPECT_EQ(shape_for({0, 0, 0, 0}), (Shape{1, 3, 50, 60}));
    EXPECT_EQ(shape_for({0, 28, 28, 1}), (Shape{1, 28, 28, 1}));
    EXPECT_EQ(shape_for({0, 28, 28}), (Shape{1, 28, 28}));
    EXPECT_EQ(shape_for({3, 0, 9}), (Shape{3, 50, 9}));
    EXPECT_THAT([&] { shape_for({0, 4, 64, 64}); }, testing::is_refused("1 or 3 channels"));
    EXPECT_THAT([&] { shape_for({0, 0, 384}); }, testing::is_refused("1 or 3 channels"));
    EXPECT_THAT([&] { shape_for({1, 3, 1 << 20, 1 << 20}); }, testing::is_refused("pixels"));
    EXPECT_THAT([] { ImageInput::of(input_of({0, 3, 8, 8}, DType::i64)); }, testing::is_refused("uint8"));
}

TEST(Preprocessor, NeverMakesAllOfAThinImageLarge) {
    // Resized whole, this would have 256 by 15,360,000 pixels.
    EXPECT_EQ(Preprocessor("imagenet", {}).apply(ramp({1, 60000})).shape, (Shape{3, 224, 224}));
}

TEST(Preprocessor, DescribesItsSteps) {
    EXPECT_EQ(Preprocessor("imagenet", ImageInput::of(input_of({0, 3, 299, 299}))).description(),
              "imagenet: RGB, resize the shorter side to 342 (bilinear), crop the centre 299x299, scale to 0..1, "
              "normalise by mean 0.485/0.456/0.406 and deviation 0.229/0.224/0.225");
    EXPECT_EQ(Preprocessor("unit", ImageInput::of(input_of({0, 8, 9, 1}, DType::u8))).description(),
              "unit: grey, resize to 9x8 (bilinear), keep 0..255");
}

TEST(PreprocessorConfig, RefusesWhatItCannotDo) {
    const auto parsing = [](std::string_view file) { return [=] { parse_preprocessor_config(bytes_of(file), ""); }; };
    EXPECT_THAT(parsing(R"({"size": 224, "do_pad": true})"), fails_with(ErrorCode::unsupported, "do_pad"));
    EXPECT_THAT(parsing(R"({"size": 1e9})"), fails_with(ErrorCode::invalid_file, "1 to 16384"));
    EXPECT_THAT(parsing(R"({"image_mean": 0, "image_std": 0})"), fails_with(ErrorCode::invalid_file, "zero"));
    EXPECT_THAT(parsing(R"({"size": 8, "rescale_factor": NaN})"),
                fails_with(ErrorCode::invalid_file, "needs a number"));
    EXPECT_THAT(parsing(R"({"hidden_size": 768})"), fails_with(ErrorCode::invalid_file, "no preprocessor_config"));
    const std::string valid = R"({"size": {"shortest_edge": 224}, "crop_pct": 0.875, "resample": 3, "do_resize": true,)"
                              R"( "image_mean": [0.4, 0.5, 0.6], "image_std": 0.5, "image_processor_type": "Bit"})";
    EXPECT_GT(count_refusals_of_damage(valid, [](Bytes bytes) { parse_preprocessor_config(bytes, ""); }), valid.size());
}

}  // namespace
}  // namespace muster::formats
