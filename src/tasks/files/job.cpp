#include <algorithm>
#include <map>
#include <utility>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "formats/array.hpp"
#include "muster/ops.hpp"
#include "sys/host.hpp"
#include "tasks/files/batch_sizes.hpp"
#include "tasks/files/collector.hpp"
#include "tasks/files/image_queue.hpp"

namespace muster::tasks {
namespace {

/// Every input but the images and those that are cut, which go whole to every batch.
NamedTensors shared_inputs(const Feeds& feeds, const std::vector<std::string>& cut) {
    NamedTensors inputs = feeds.tensors;
    for (const auto& [name, array] : feeds.arrays) {
        if (std::ranges::count(cut, name) == 0) inputs.emplace(name, adopt(array.read()));
    }
    return inputs;
}

std::optional<Tensor> next_or_skip(ImageQueue& queue, int64_t ahead, const std::string& path, Collector& collector) {
    try {
        return queue.next(static_cast<size_t>(ahead));
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_file && error.code() != ErrorCode::io) throw;
        collector.skip(path, error.what());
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
            return parts.size() == 1 ? parts.front() : ops::cat(parts);
        };
        if (!shared_) shared_ = shared_inputs(feeds_, batching_->paired());
        NamedTensors inputs = *shared_;
        inputs[feeds_.image_input.value().name] = joined([](const Item& item) { return item.image; });
        for (const std::string& name : batching_->paired()) {
            const formats::StoredArray& array = feeds_.arrays.at(name);
            inputs[name] =
                joined([&](const Item& item) { return adopt(array.read_rows({item.index, item.index + 1})); });
        }
        collector_.run(
            inputs, rows, rows - std::ssize(items),
            {fmt::format("'{}'", feeds_.images[items[0].index]), items.back().index + 1, std::ssize(feeds_.images)});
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

void run_images(const Model& model, const Feeds& feeds, const FileOptions& options, const ImageLoader& loader,
                Collector& collector) {
    ImageQueue queue(loader, feeds.images, std::clamp(options.threads.value_or(usable_cores()), 1, usable_cores()));
    ImageBatch batch(model, feeds, loader.batch_size(), options.batch_size, collector);
    for (int64_t index = 0; index < std::ssize(feeds.images); ++index) {
        check_cancelled();
        if (const auto image = next_or_skip(queue, batch.capacity(), feeds.images[index], collector))
            batch.add(*image, index);
    }
    batch.run();
}

/// Leaves those that were read. Throws if there are none.
Paths without_skipped(Paths images, const FileResults& results) {
    std::span<const std::string> skipped = results.report.skipped;  // in the images' order
    std::erase_if(images, [&](const std::string& path) {
        const bool is_next = !skipped.empty() && path == skipped.front();
        if (is_next) skipped = skipped.subspan(1);
        return is_next;
    });
    if (!images.empty()) return images;
    const size_t others = results.skip_reasons.size() - 1;
    fail(ErrorCode::invalid_file, "{}{}", results.skip_reasons.front(),
         others == 0 ? "" : fmt::format("; nor can any of the other {} be read", others));
}

void run_tensors(const Feeds& feeds, const TensorCut& cut, Collector& collector) try {
    NamedTensors inputs = shared_inputs(feeds, cut.inputs);
    if (cut.inputs.empty()) collector.run_whole(inputs);
    for (int64_t first = 0; first < cut.rows; first += cut.batch_size) {
        check_cancelled();
        const Range range{first, std::min(cut.rows, first + cut.batch_size)};
        for (const std::string& name : cut.inputs) inputs[name] = adopt(feeds.arrays.at(name).read_rows(range));
        collector.run(inputs, range.size(), 0, {fmt::format("row {}", first), range.end, cut.rows});
    }
} catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || cut.why_whole.empty()) throw;
    fail(error.code(), "{} ({})", error.what(), cut.why_whole);
}

}  // namespace
}  // namespace muster::tasks

namespace muster {

struct FileJob::State {
    Model model;
    FileOptions options;
    tasks::Feeds feeds;
};

FileJob::FileJob(const Model& model, FileOptions options) try {
    require(options.batch_size.value_or(1) >= 1, "batch_size must be at least 1, not {}",
            options.batch_size.value_or(1));
    for (const ValueInfo& output : model.outputs()) {
        if (output.is_sequence)
            fail(ErrorCode::unsupported,
                 "output '{}' is a sequence, which cannot be joined over files; choose other outputs", output.name);
    }
    tasks::Feeds feeds = tasks::gather_feeds(model, options);
    options.files = {};
    state_ = std::make_unique<State>(State{model, std::move(options), std::move(feeds)});
} catch (const std::bad_alloc&) {
    fail_out_of_memory("FileJob");
}

FileJob::FileJob(FileJob&&) noexcept = default;
FileJob& FileJob::operator=(FileJob&&) noexcept = default;
FileJob::~FileJob() = default;

bool FileJob::has_images() const { return state_->feeds.image_input.has_value(); }
const std::vector<std::string>& FileJob::tensor_files() const { return state_->feeds.tensor_files; }

FileResults FileJob::run(const std::function<void(const FileBatch&)>& take, const StopOptions& stop) && {
    const Cancellation cancellation(stop);
    try {
        const std::unique_ptr<State> state = std::move(state_);
        auto& [model, options, feeds] = *state;
        const bool ranks = options.top || !options.labels.empty();
        tasks::Collector collector(model, options, stop, take,
                                   ranks && (feeds.image_input || has_rows_of_features(model, feeds)));
        collector.note(feeds.notes);
        if (!feeds.image_input) {
            std::vector<std::string> notes;
            const tasks::TensorCut cut = cut_tensors(model, feeds, options, notes);
            collector.note(notes);
            tasks::run_tensors(feeds, cut, collector);
            return std::move(collector).finish();
        }
        const ImageLoader loader = tasks::image_loader(model, *feeds.image_input, options);
        tasks::run_images(model, feeds, options, loader, collector);
        FileResults results = std::move(collector).finish();
        results.images = tasks::without_skipped(std::move(feeds.images), results);
        results.preprocess = loader.description();
        return results;
    } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled)
            check_cancelled();  // names the job's timeout, not what was left of it
        throw;
    } catch (const std::bad_alloc&) {
        fail_out_of_memory("FileJob::run");
    }
}

}  // namespace muster
