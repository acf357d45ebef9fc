#include "cli/batches.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/host.hpp"
#include "cli/batch_sizes.hpp"
#include "cli/collector.hpp"
#include "cli/picture_queue.hpp"
#include "cli/rows.hpp"
#include "formats/host_tensor.hpp"

namespace muster::cli {
namespace {

/// Every input but the pictures and those that are cut, which go whole to every batch.
NamedTensors shared_inputs(const Feeds& feeds, const std::vector<std::string>& cut) {
    NamedTensors inputs = feeds.tensors;
    for (const auto& [name, array] : feeds.arrays) {
        if (std::ranges::count(cut, name) == 0) inputs.emplace(name, adopt(array.read()));
    }
    return inputs;
}

std::optional<Tensor> next_or_skip(PictureQueue& queue, int64_t ahead, const std::string& path, RunResult& result) {
    try {
        return queue.next(static_cast<size_t>(ahead));
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_file && error.code() != ErrorCode::io) throw;
        result.report.skipped.push_back(path);
        result.skip_reasons.emplace_back(error.what());
        return std::nullopt;
    }
}

void run_pictures(const Model& model, const Feeds& feeds, const RunOptions& options, Collector& collector,
                  RunResult& result) {
    const ValueInfo& input = feeds.picture_input.value();
    const ImageLoader loader(input, feeds.preprocess);
    result.preprocess = loader.description();
    const int threads = std::min(usable_cores(), options.model_options.threads.value_or(usable_cores()));
    PictureQueue queue(loader, feeds.pictures, threads);

    NamedTensors inputs = shared_inputs(feeds, {});
    std::map<std::string, PictureBatch> plans;  // by the pictures' shape
    PictureBatch plan;
    std::vector<Tensor> batch;
    const auto run_batch = [&] {
        const int64_t count = std::ssize(batch);
        const int64_t rows = plan.is_filled_up ? plan.size : count;
        const std::string origin = fmt::format("'{}'", result.pictures[result.pictures.size() - batch.size()]);
        batch.resize(static_cast<size_t>(rows), Tensor(batch.back()));
        inputs[input.name] = join_rows(batch);
        batch.clear();
        collector.run(inputs, rows, rows - count, origin);
        inputs.erase(input.name);
        collector.show_progress(std::ssize(result.pictures) + std::ssize(result.skip_reasons),
                                std::ssize(feeds.pictures));
    };

    for (const std::string& path : feeds.pictures) {
        const std::optional<Tensor> picture = next_or_skip(queue, plan.size, path, result);
        if (!picture) continue;
        if (!batch.empty() && batch.front().shape() != picture->shape()) run_batch();
        if (batch.empty()) {
            const auto [known, is_new] = plans.try_emplace(to_string(picture->shape()));
            std::vector<std::string> notes;
            if (is_new)
                known->second = batch_pictures(model, feeds, *picture, loader.batch_size(), options.batch_size, notes);
            collector.note(notes);
            plan = known->second;
        }
        batch.push_back(*picture);
        result.pictures.emplace_back(path);
        if (std::ssize(batch) == plan.size) run_batch();
    }
    if (!batch.empty()) run_batch();

    if (!result.pictures.empty()) return;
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
    if (feeds.picture_input) {
        run_pictures(model, feeds, options, collector, result);
    } else {
        run_tensors(feeds, cut_tensors(model, feeds, options.batch_size, result.report.notes), collector);
    }
    return result;
}

}  // namespace muster::cli
