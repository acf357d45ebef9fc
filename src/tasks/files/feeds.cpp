#include "tasks/files/feeds.hpp"

#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "base/value_info.hpp"
#include "formats/array_files.hpp"

namespace muster::tasks {
namespace {

namespace fs = std::filesystem;
using formats::StoredArray;
using formats::StoredArrays;

std::string list_names(const StoredArrays& tensors) {
    std::string text;
    for (const auto& [name, tensor] : tensors) {
        if (text.size() > 200) return text + ", ...";
        text += fmt::format("{}'{}'", text.empty() ? "" : ", ", name);
    }
    return text.empty() ? "nothing" : text;
}

class Matcher {
public:
    Matcher(const Model& model, const FileOptions& options)
        : model_(model), inputs_(model.inputs()), options_(options) {}

    /// The model knows whether it has pruned an input of this name, and refuses any other.
    void add_pruned(const std::string& name) {
        feeds_.tensors.emplace(name, Tensor::empty(DType::f32, {0}, "cpu"));
        feeds_.notes.push_back(fmt::format("the outputs do not depend on input '{}'", name));
    }

    void add_named(const ValueInfo& input, const fs::path& path) {
        Paths images = images_at(path, feeds_.notes);
        const bool continues_batch = !feeds_.image_input || feeds_.image_input->name == input.name;
        if (images.empty()) {
            const auto [tensors, unsupported] = load(path);
            if (unsupported.contains(input.name)) fail(ErrorCode::unsupported, "{}", unsupported.at(input.name));
            const auto found = tensors.size() == 1 ? tensors.begin() : tensors.find(input.name);
            require(found != tensors.end(), "'{}' has no tensor '{}'; it holds {}", path.string(), input.name,
                    list_names(tensors));
            feed(input.name, found->second, path);
        } else if (continues_batch) {
            require(feeds_.image_input || !is_fed(input.name), "input '{}' is given both a tensor and images",
                    input.name);
            feeds_.image_input = input;
            add_images(std::move(images));
        } else if (feeds_.images.size() == 1 && images.size() > 1) {
            // The batch is the input with many images, even if a single one was named first.
            require_unfed(input.name, path);
            feed_image(*feeds_.image_input, feeds_.images.front());
            feeds_.image_input = input;
            feeds_.images = std::move(images);
        } else {
            require(images.size() == 1, "only one input can take many images, but '{}' and '{}' were given them",
                    feeds_.image_input->name, input.name);
            require_unfed(input.name, path);
            feed_image(input, images.front());
        }
    }

    void add_bare(const fs::path& path) {
        Paths images = images_at(path, feeds_.notes);
        if (!images.empty()) {
            add_images(std::move(images));
            return;
        }

        StoredArrays others;
        const auto [tensors, unsupported] = load(path);
        for (const auto& [name, reason] : unsupported) {
            if (find_input(inputs_, name) != nullptr) fail(ErrorCode::unsupported, "{}", reason);
            feeds_.notes.push_back("left out: " + reason);
        }
        for (const auto& [name, tensor] : tensors) {
            if (find_input(inputs_, name) != nullptr) {
                feed(name, tensor, path);
            } else {
                others.emplace(name, tensor);
            }
        }
        if (others.size() == 1 && tensors.size() == 1) {
            unmatched_.push_back({path, others.begin()->first, others.begin()->second});
        } else if (!others.empty()) {
            require(others.size() < tensors.size(), "'{}' holds {}, but the model takes {}", path.string(),
                    list_names(others), list_inputs(inputs_));
            feeds_.notes.push_back(
                fmt::format("the model has no input for {} in '{}'", list_names(others), path.string()));
        }
    }

    /// What has no input's name goes to the one input that is left.
    Feeds finish() && {
        if (!feeds_.images.empty() && !feeds_.image_input) feeds_.image_input = last_input_for(feeds_.images.front());
        for (const auto& [path, name, tensor] : unmatched_) {
            const ValueInfo input = last_input_for(path);
            feed(input.name, tensor, path);
            if (name.empty()) continue;
            feeds_.notes.push_back(fmt::format("fed '{}' in '{}' to input '{}'", name, path.string(), input.name));
        }
        std::vector<ValueInfo> unfed = unfed_inputs();
        std::erase_if(unfed, [](const ValueInfo& input) { return input.is_optional; });
        require(unfed.empty(), "no data for input {}; give a file, as in {}", list_inputs(unfed),
                naming(unfed.empty() ? "" : unfed.front().name, "FILE"));
        return std::move(feeds_);
    }

private:
    struct Unmatched {
        fs::path path;
        std::string name;
        StoredArray tensor;
    };

    std::string naming(std::string_view input, std::string_view file) const {
        return options_.names_flags ? fmt::format("-i {}={}", input, file)
                                    : fmt::format("named_files of '{}' and '{}'", input, file);
    }

    formats::ArrayFile load(const fs::path& path) {
        feeds_.tensor_files.push_back(path.string());
        return formats::open_arrays(path);
    }

    void add_images(Paths images) { std::ranges::move(images, std::back_inserter(feeds_.images)); }

    bool is_fed(const std::string& name) const {
        return feeds_.arrays.contains(name) || feeds_.tensors.contains(name) ||
               (feeds_.image_input && feeds_.image_input->name == name);
    }

    void require_unfed(const std::string& name, const fs::path& source) const {
        require(!is_fed(name), "input '{}' is given twice, the second time by '{}'", name, source.string());
    }

    void feed(const std::string& name, const StoredArray& tensor, const fs::path& source) {
        require_unfed(name, source);
        feeds_.arrays.emplace(name, tensor);
    }

    void feed_image(const ValueInfo& input, const std::string& image) {
        feeds_.tensors.emplace(input.name, image_loader(model_, input, options_).load(image));
    }

    std::vector<ValueInfo> unfed_inputs() const {
        std::vector<ValueInfo> unfed = inputs_;
        std::erase_if(unfed, [&](const ValueInfo& input) { return is_fed(input.name); });
        return unfed;
    }

    ValueInfo last_input_for(const fs::path& path) const {
        const std::vector<ValueInfo> unfed = unfed_inputs();
        require(!unfed.empty(), "no input is left for '{}'; the model takes {}", path.string(), list_inputs(inputs_));
        require(unfed.size() == 1, "'{0}' could feed any of {1}; say which, as in {2}", path.string(),
                list_inputs(unfed), naming("NAME", path.string()));
        return unfed.front();
    }

    const Model& model_;
    const std::vector<ValueInfo>& inputs_;
    const FileOptions& options_;
    Feeds feeds_;
    std::vector<Unmatched> unmatched_;
};

}  // namespace

std::string spelled(const FileOptions& options, std::string option) {
    if (!options.names_flags) return option;
    std::ranges::replace(option, '_', '-');
    return "--" + option;
}

ImageLoader image_loader(const Model& model, const ValueInfo& input, const FileOptions& options) {
    return ImageLoader(input, options.preprocess ? *options.preprocess : default_preprocess(input, model.path()));
}

Feeds gather_feeds(const Model& model, const FileOptions& options) {
    Matcher matcher(model, options);
    bool overrides = false;
    for (const auto& [name, path] : options.named_files) {
        const ValueInfo* overridable = find_input(model.overridable_inputs(), name);
        const ValueInfo* input = overridable != nullptr ? overridable : find_input(model.inputs(), name);
        input != nullptr ? matcher.add_named(*input, path) : matcher.add_pruned(name);
        overrides |= overridable != nullptr;
    }
    for (const std::string& file : options.files) matcher.add_bare(file);
    Feeds feeds = std::move(matcher).finish();
    feeds.overrides = overrides;
    if (options.preprocess && feeds.images.empty())
        feeds.notes.push_back(spelled(options, "preprocess") + " applies only to images");
    return feeds;
}

}  // namespace muster::tasks
