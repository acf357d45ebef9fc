// Each prompt of a batch is computed alone, so that none is padded. Then their caches are stacked, and all take their
// steps together, which reads the weights once for all.

#include <algorithm>

#include "exec/eager.hpp"
#include "tasks/generation/generator.hpp"

namespace muster::tasks {
namespace {

/// More rows would be bound by arithmetic, and only take more memory.
constexpr size_t most_together = 16;

/// The stacked tensors of some streams, and where each has its part.
class Stack {
public:
    Stack(std::span<Stream* const> streams, const Stage& stage)
        : streams_(streams), pads_before_(stage.padding() == Stage::Padding::before) {
        for (const DecoderPorts::Cache& cache : stage.model().ports.caches)
            axes_[stage.model().inputs[cache.input].name] = cache.axis;
        for (const auto& [name, tensor] : streams[0]->held) {
            Shape shape = tensor.shape();
            shape[0] = std::ssize(streams);
            if (axes_.contains(name))
                shape[axes_[name]] =
                    (*std::ranges::max_element(streams, {}, &Stream::cached))->held.at(name).shape()[axes_[name]];
            // Padding is masked by adding to its scores, which would not hide a NaN.
            held[name] = exec::zeros(tensor.device(), tensor.dtype, shape);
            for (size_t row = 0; row < streams.size(); ++row)
                exec::copy_into(part(name, row), streams[row]->held.at(name));
        }
        for (Stream* stream : streams) stream->held.clear();
    }

    void give_back() const {
        for (size_t row = 0; row < streams_.size(); ++row) {
            for (const auto& [name, tensor] : held) streams_[row]->held[name] = part(name, row);
            streams_[row]->owns_caches = false;
        }
    }

    Held held;

private:
    StridedTensor part(const std::string& name, size_t row) const {
        StridedTensor view = held.at(name);
        view.layout = view.layout.sliced(0, static_cast<int64_t>(row), 1);
        if (!axes_.contains(name)) return view;
        // A model with a sliding window keeps only the last positions.
        const int64_t room = view.shape()[axes_.at(name)];
        const int64_t length = std::min(streams_[row]->cached, room);
        view.layout = view.layout.sliced(axes_.at(name), pads_before_ ? room - length : 0, length);
        return view;
    }

    std::span<Stream* const> streams_;
    bool pads_before_;
    std::map<std::string, int> axes_;  // of the caches
};

bool takes_any_rows(const Stage& stage) {
    const LoadedModel& model = stage.model();
    const auto is_open = [](const ValueInfo& input) {
        return !input.shape || input.shape->size() < 2 || !input.shape->front().size;
    };
    return stage.has_state() && std::ranges::all_of(model.inputs, is_open);
}

}  // namespace

void Generator::decode_together(std::span<Stream* const> streams, const GenerationConfig& settings) {
    Stack stack(streams, later_stage());
    for (Stream* stream : streams) stream->owns_caches = true;
    const auto has_finished = [](const Stream* stream) { return stream->finish.has_value(); };
    while (std::ranges::none_of(streams, has_finished)) step(streams, 1, stack.held, settings);
    stack.give_back();
}

void Generator::finish_together(std::span<Stream> streams, const GenerationConfig& settings) {
    // Those of a like length waste the least on padding.
    std::vector<Stream*> waiting;
    for (Stream& stream : streams) waiting.push_back(&stream);
    std::ranges::stable_sort(waiting, {}, &Stream::prompt);

    const Stage& stage = later_stage();
    for (auto next = waiting.begin(); next != waiting.end();) {
        std::vector<Stream*> group{*next++};
        const bool may_differ = stage.padding() != Stage::Padding::impossible;
        while (next != waiting.end() && group.size() < most_together && takes_any_rows(stage) &&
               (may_differ || (*next)->prompt == group[0]->prompt))
            group.push_back(*next++);

        for (Stream* stream : group) {
            if (!stream->finish) advance(*stream, settings);
        }
        for (;;) {
            for (Stream* stream : group) {
                if (stream->finish) close(*stream);
            }
            std::erase_if(group, [](const Stream* stream) { return stream->finish.has_value(); });
            if (group.empty()) break;
            group.size() == 1 ? advance(*group[0], settings) : decode_together(group, settings);
        }
    }
}

}  // namespace muster::tasks
