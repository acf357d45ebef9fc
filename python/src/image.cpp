#include "muster/image.hpp"

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"

namespace muster::python {

namespace {

/// As its file would be read. Pillow itself would clip 16 bits of grey to 255, and leave the image unturned.
nb::object pixels_of_pillow_image(nb::handle image) {
    const nb::object upright = nb::module_::import_("PIL.ImageOps").attr("exif_transpose")(image);
    const nb::object as_array = nb::module_::import_("numpy").attr("asarray");
    const std::string mode = as_text(upright.attr("mode"), "mode");
    if (mode.starts_with("I;16")) return (as_array(upright) >> nb::int_(8)).attr("astype")("uint8");
    return as_array(mode == "L" || mode == "I" || mode == "F" ? upright : upright.attr("convert")("RGB"));
}

/// An array of one axis holds a file's bytes.
std::optional<Tensor> pixels_in(nb::handle source) {
    if (nb::hasattr(source, "getexif")) return as_tensor(pixels_of_pillow_image(source));
    if (nb::hasattr(source, "shape") && nb::len(nb::getattr(source, "shape")) > 1) return as_tensor(source);
    return std::nullopt;
}

}  // namespace

void bind_image(nb::module_& module) {
    module.def(
        "load_image",
        [](nb::handle source, nb::handle preprocess) {
            const std::string steps = as_path(preprocess, "preprocess");
            if (const auto pixels = pixels_in(source)) return unlocked([&] { return load_image(*pixels, steps); });
            return read_path_or_bytes(source, [&](const auto& from) { return load_image(from, steps); });
        },
        "path_or_bytes"_a, "preprocess"_a = "imagenet",
        "An image as a float32 tensor [3, height, width].\n\n"
        "It takes a JPEG, PNG, WebP, TIFF, GIF or BMP file or its bytes, a PIL image, or uint8 [height, width, "
        "channels].\n"
        "`preprocess` is 'imagenet', 'unit' or the path of a Hugging Face preprocessor_config.json.");
    module.def(
        "default_preprocess",
        [](const ValueInfo& input, nb::handle model) {
            const auto path = model.is_none() ? std::filesystem::path() : as_path(model, "model");
            return to_python(default_preprocess(input, path));
        },
        "input"_a, "model"_a = nb::none(),
        "The `preprocess` for an input of the model at this path: its preprocessor_config.json, or else 'imagenet'.\n\n"
        "Raises ValueError if there is no config and ImageNet's steps cannot be meant.");
}

}  // namespace muster::python
