#include "cli/batches.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "cli/batch_sizes.hpp"
#include "cli/collector.hpp"
#include "cli/image_queue.hpp"
#include "cli/rows.hpp"
#include "formats/array.hpp"
#include "sys/host.hpp"

namespace muster::cli {
namespace {

/// Every input but the images and those that are cut, which go whole to every batch.
NamedTensors shared_inputs(const Feeds& feeds, const std::vector<std::string>& cut) {
    NamedTensors inputs = feeds.tensors;
    for (const auto& [name, array] : feeds.arrays) {
        if (std::ranges::count(cut, name) == 0) inputs.emplace(name, adopt(array.read()));
    }
    return inputs;
}

std::optional<Tensor> next_or_skip(ImageQueue& queue, int64_t ahead, const std::string& path, RunResult& result) {
    try {
        return queue.next(static_cast<size_t>(ahead));
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_file && error.code() != ErrorCode::io) throw;
        result.report.skipped.push_back(path);
        result.skip_reasons.emplace_back(error.what());
        return std::nullopt;
    }
}

/// Gathers images of one shape, and runs them together or each alone.
class ImageBatch {
public:
    ImageBatch(const Model& model, const Feeds& feeds, std::optional<int64_t> fixed, std::optional<int> asked,
               Collector& collector)
        : model_(model), feeds_(feeds), fixed_(fixed), asked_(asked), collector_(collector) {}

    int64_t capacity() const { return batching_ != nullptr ? batching_->size() : 1; }

    /// `index` is the image's among the feeds'.
    void add(const Tensor& image, int64_t index) {
        if (!items_.empty() && items_.front().image.shape() != image.shape()) run();
        if (items_.empty()) {
            const std::string shape = to_string(image.shape());
            batching_ = &by_shape_.try_emplace(shape, model_, feeds_, image, fixed_, asked_, notes_).first->second;
        }
        items_.push_back({image, index});
        if (std::ssize(items_) == capacity()) run();
    }

    void run() {
        if (items_.empty()) return;
        const size_t step = batching_->may_share(std::ssize(items_), notes_) ? items_.size() : 1;
        collector_.note(std::exchange(notes_, {}));
        for (size_t first = 0; first < items_.size(); first += step) run_once(std::span(items_).subspan(first, step));
        items_.clear();
    }

private:
    struct Item {
        Tensor image;
        int64_t index;
    };

    void run_once(std::span<const Item> items) {
        // Copies fill a batch of fixed size, so that an image that runs alone meets only itself.
        const int64_t rows = std::max(std::ssize(items), fixed_.value_or(1));
        const auto joined = [&](const auto& row_of) {
            std::vector<Tensor> parts;
            for (const Item& item : items) parts.push_back(row_of(item));
            parts.resize(static_cast<size_t>(rows), Tensor(parts.back()));
            return join_rows(parts);
        };
        if (!shared_) shared_ = shared_inputs(feeds_, batching_->paired());
        NamedTensors inputs = *shared_;
        inputs[feeds_.image_input.value().name] = joined([](const Item& item) { return item.image; });
        for (const std::string& name : batching_->paired()) {
            const formats::StoredArray& array = feeds_.arrays.at(name);
            inputs[name] =
                joined([&](const Item& item) { return adopt(array.read_rows({item.index, item.index + 1})); });
        }
        collector_.run(inputs, rows, rows - std::ssize(items), fmt::format("'{}'", feeds_.images[items[0].index]));
        collector_.show_progress(items.back().index + 1, std::ssize(feeds_.images));
    }

    const Model& model_;
    const Feeds& feeds_;
    std::optional<int64_t> fixed_;
    std::optional<int> asked_;
    Collector& collector_;
    std::map<std::string, ImageBatching> by_shape_;
    ImageBatching* batching_ = nullptr;  // for the shape of the items
    std::optional<NamedTensors> shared_;
    std::vector<Item> items_;
    std::vector<std::string> notes_;
};

void run_images(const Model& model, const Feeds& feeds, const RunOptions& options, Collector& collector,
                RunResult& result) {
    const ImageLoader loader = image_loader(feeds.image_input.value(), options);
    result.preprocess = loader.description();
    const int threads = std::min(usable_cores(), options.model_options.threads.value_or(usable_cores()));
    ImageQueue queue(loader, feeds.images, threads);

    ImageBatch batch(model, feeds, loader.batch_size(), options.batch_size, collector);
    for (int64_t index = 0; index < std::ssize(feeds.images); ++index) {
        const std::string& path = feeds.images[index];
        const std::optional<Tensor> image = next_or_skip(queue, batch.capacity(), path, result);
        if (!image) continue;
        result.images.emplace_back(path);
        batch.add(*image, index);
    }
    batch.run();

    if (!result.images.empty()) return;
    const size_t others = result.skip_reasons.size() - 1;
    fail(ErrorCode::invalid_file, "{}{}", result.skip_reasons.front(),
         others == 0 ? "" : fmt::format("; nor can any of the other {} be read", others));
}

void run_tensors(const Feeds& feeds, const TensorCut& cut, Collector& collector) try {
    NamedTensors inputs = shared_inputs(feeds, cut.inputs);
    if (cut.inputs.empty()) collector.run_whole(inputs);
    for (int64_t first = 0; first < cut.rows; first += cut.batch_size) {
        const Range range{first, std::min(cut.rows, first + cut.batch_size)};
        for (const std::string& name : cut.inputs) inputs[name] = adopt(feeds.arrays.at(name).read_rows(range));
        collector.run(inputs, range.size(), 0, fmt::format("row {}", first));
        collector.show_progress(range.end, cut.rows);
    }
} catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || cut.why_whole.empty()) throw;
    fail(error.code(), "{} ({})", error.what(), cut.why_whole);
}

}  // namespace

RunResult run_batches(const Model& model, const Feeds& feeds, const RunOptions& options, Outputs& outputs) {
    RunResult result;
    result.report.notes = feeds.notes;
    Collector collector(model, outputs, result.report);
    if (feeds.image_input) {
        run_images(model, feeds, options, collector, result);
    } else {
        run_tensors(feeds, cut_tensors(model, feeds, options.batch_size, result.report.notes), collector);
    }
    return result;
}

}  // namespace muster::cli
