#include "muster/image.hpp"

#include "bindings.hpp"
#include "convert.hpp"

namespace muster::python {

void bind_image(nb::module_& module) {
    module.def(
        "load_image",
        [](nb::handle source, nb::handle preprocess) {
            const std::string steps = as_path(preprocess, "preprocess");
            return read_path_or_bytes(source, [&](const auto& from) { return load_image(from, steps); });
        },
        "path_or_bytes"_a, "preprocess"_a = "imagenet",
        "A JPEG or PNG image as a float32 tensor [3, height, width].\n\n"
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
