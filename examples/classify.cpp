// Names what is in an image: classify MODEL.onnx IMAGE LABELS [PREPROCESS]
// Link with muster::muster and muster::image.

#include <algorithm>
#include <exception>
#include <iostream>
#include <muster/muster.hpp>

int main(int argc, char** argv) {
    if (argc != 4 && argc != 5) {
        std::cerr << "usage: classify MODEL.onnx IMAGE LABELS [imagenet|unit|preprocessor_config.json]\n";
        return 2;
    }
    try {
        const muster::Model model(argv[1]);
        const muster::ValueInfo& input = model.inputs().at(0);
        const muster::ImageLoader loader(input, argc == 5 ? argv[4] : muster::default_preprocess(input, argv[1]));

        const muster::NamedTensors outputs = model.run({{input.name, loader.load(argv[2])}});

        const std::vector<float> scores = outputs.at(model.outputs().at(0).name).to_vector<float>();
        const auto best = static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin());
        std::cout << muster::load_labels(argv[3]).at(best) << '\n';
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
