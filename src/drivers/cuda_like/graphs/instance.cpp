#include "drivers/cuda_like/graphs/instance.hpp"

#include <algorithm>
#include <exception>
#include <iterator>

#include "base/error.hpp"
#include "drivers/cuda_like/function.hpp"
#include "drivers/cuda_like/queue.hpp"

namespace muster::cuda_like {
namespace {

template <class T>
void sort_without_repeats(std::vector<T>& values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

Instance::Instance(Queue& queue, std::span<const hal::Command> commands, std::span<const std::vector<int>> predecessors,
                   std::span<const hal::Address> slots)
    : context_(queue.context()),
      api_(*context_->vendor().graphs),
      commands_(commands),
      slots_(slots.begin(), slots.end()),
      users_(slots.size()) {
    try {
        build(queue, predecessors);
    } catch (...) {
        destroy();
        throw;
    }
}

void Instance::destroy() noexcept {
    if (executable_ != nullptr) context_->clean_up([&] { context_->call(api_.destroy_executable, executable_); });
    if (graph_ != nullptr) context_->clean_up([&] { context_->call(api_.destroy, graph_); });
}

void Instance::build(Queue& queue, std::span<const std::vector<int>> predecessors) {
    GraphHandle graph = nullptr;
    context_->call(api_.create, &graph, 0U);
    graph_ = graph;

    Arguments arguments;
    for (int i = 0; i < std::ssize(commands_); ++i) {
        const hal::Command& command = commands_[i];
        const bool is_launch = dynamic_cast<const hal::Launch*>(command.kernel.get()) != nullptr;
        std::vector<int> earlier = predecessors[i];
        sort_without_repeats(earlier);
        std::vector<NodeHandle> dependencies;
        for (const int each : earlier)
            dependencies.insert(dependencies.end(), nodes_[each].begin(), nodes_[each].end());

        for (const hal::Binding& binding : command.bindings) {
            if (binding.slot == hal::Binding::absent) continue;
            is_launch ? users_[binding.slot].push_back(i) : fixed_slots_.push_back(binding.slot);
        }
        if (is_launch) {
            const KernelNode kernel = kernel_node(command, slots_, arguments);
            NodeHandle node = nullptr;
            context_->call(api_.add_kernel, &node, graph_, dependencies.empty() ? nullptr : dependencies.data(),
                           dependencies.size(), &kernel);
            nodes_.push_back({node});
        } else {
            nodes_.push_back(capture(queue, command, dependencies));
        }
    }
    sort_without_repeats(fixed_slots_);
    ExecutableHandle executable = nullptr;
    context_->call(api_.instantiate, &executable, graph_, 0ULL);
    executable_ = executable;
}

/// Only cuBLAS is captured, and briefly: meanwhile, another library's wait for the whole device would fail.
std::vector<NodeHandle> Instance::capture(Queue& queue, const hal::Command& command,
                                          const std::vector<NodeHandle>& dependencies) {
    if (!api_.begin_capture) fail(ErrorCode::unsupported, "cuBLAS can be part of a graph only from CUDA 12.3 on");
    std::vector<NodeHandle> before = api_.nodes_of(graph_);

    const Context::OwnedStream stream = context_->create_private_stream();
    StreamHandle handle = stream.get();
    context_->call(api_.begin_capture, handle, graph_, dependencies.empty() ? nullptr : dependencies.data(), nullptr,
                   dependencies.size(), relaxed_capture);
    std::exception_ptr failure;
    try {
        Arguments unused;
        queue.enqueue(command, slots_, handle, unused);
    } catch (...) {
        failure = std::current_exception();
    }
    GraphHandle same = nullptr;
    const Result result = api_.end_capture(handle, &same);
    if (result != 0) graph_ = nullptr;  // a capture that fails may take its graph with it
    if (failure) std::rethrow_exception(failure);
    context_->check(result, api_.end_capture.name);

    std::vector<NodeHandle> after = api_.nodes_of(graph_), added;
    std::sort(before.begin(), before.end());
    std::sort(after.begin(), after.end());
    std::set_difference(after.begin(), after.end(), before.begin(), before.end(), std::back_inserter(added));
    if (added.empty()) fail(ErrorCode::device_error, "cuBLAS added nothing to the graph");
    return added;
}

KernelNode Instance::kernel_node(const hal::Command& command, std::span<const hal::Address> slots,
                                 Arguments& arguments) const {
    const auto& launch = static_cast<const hal::Launch&>(*command.kernel);
    arguments.set(command, launch, slots);
    KernelNode node{.function = Function::handle_for(launch, *context_), .arguments = arguments.each()};
    node.grid[0] = static_cast<unsigned>(launch.groups);
    node.group[0] = static_cast<unsigned>(launch.group_size);
    return node;
}

bool Instance::has_moved(int slot, std::span<const hal::Address> slots) const {
    return slots[slot].buffer != slots_[slot].buffer || slots[slot].offset != slots_[slot].offset;
}

bool Instance::can_move_to(std::span<const hal::Address> slots) const {
    return std::none_of(fixed_slots_.begin(), fixed_slots_.end(), [&](int slot) { return has_moved(slot, slots); });
}

void Instance::move_to(std::span<const hal::Address> slots) {
    std::vector<int> stale;
    for (int slot = 0; slot < std::ssize(slots_); ++slot) {
        if (!has_moved(slot, slots)) continue;
        stale.insert(stale.end(), users_[slot].begin(), users_[slot].end());
        slots_[slot] = slots[slot];
    }
    sort_without_repeats(stale);
    Arguments arguments;
    for (const int command : stale) {
        const KernelNode kernel = kernel_node(commands_[command], slots, arguments);
        context_->call(api_.update_kernel, executable_, nodes_[command].front(), &kernel);
    }
}

}  // namespace muster::cuda_like
