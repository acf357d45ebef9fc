#pragma once

#include <memory>
#include <span>
#include <vector>
#include "drivers/cuda_like/context.hpp"
#include "drivers/cuda_like/graphs/graph_api.hpp"
#include "hal/native_graphs.hpp"

namespace muster::cuda_like {

class Arguments;
class Queue;

/// Commands as one executable CUDA graph. Its methods need the context to be current, and one caller at a time.
class Instance {
public:
    Instance(Queue& queue, std::span<const hal::Command> commands, std::span<const std::vector<int>> predecessors,
             std::span<const hal::Address> slots);
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;
    ~Instance() { destroy(); }

    /// Muster's kernels can be given new addresses, but what cuBLAS put in its own is hidden.
    bool can_move_to(std::span<const hal::Address> slots) const;

    /// Launches in flight keep the addresses that they had. After a failure it must not be used again.
    void move_to(std::span<const hal::Address> slots);

    void launch(StreamHandle stream) const { context_->call(api_.launch, executable_, stream); }

    ExecutableHandle executable() const { return executable_; }

    /// Of each command.
    std::span<const std::vector<NodeHandle>> nodes() const { return nodes_; }

private:
    void build(Queue& queue, std::span<const std::vector<int>> predecessors);
    std::vector<NodeHandle> capture(Queue& queue, const hal::Command& command,
                                    const std::vector<NodeHandle>& dependencies);
    KernelNode kernel_node(const hal::Command& command, std::span<const hal::Address> slots,
                           Arguments& arguments) const;
    bool has_moved(int slot, std::span<const hal::Address> slots) const;
    void destroy() noexcept;

    std::shared_ptr<Context> context_;
    const GraphApi& api_;
    std::span<const hal::Command> commands_;
    std::vector<hal::Address> slots_;
    std::vector<int> fixed_slots_;
    std::vector<std::vector<int>> users_;  // of each slot: the commands that are Muster's kernels
    std::vector<std::vector<NodeHandle>> nodes_;
    GraphHandle graph_ = nullptr;  // kept, because an executable's nodes are named by the template's
    ExecutableHandle executable_ = nullptr;
};

class Queue;

/// As hal::NativeGraphs::instantiate, for a queue whose vendor has graphs.
std::unique_ptr<hal::NativeGraph> instantiate_graph(Queue& queue, std::span<const hal::Command> commands,
                                                    std::span<const std::vector<int>> predecessors,
                                                    std::span<const hal::Address> slots);

}  // namespace muster::cuda_like
