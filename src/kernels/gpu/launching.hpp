#pragma once

// From a source and its parameters to a command.

#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>

#include "kernels/gpu/planners.hpp"
#include "kernels/gpu/source_text.hpp"

namespace muster::gpu {

using op::Operand;
using op::Operands;

using KernelPointer = std::shared_ptr<const hal::Kernel>;
using OperandList = std::initializer_list<Operand>;

/// HIP refuses a grid of 2^32 items, however it is grouped. This leaves room to round up to whole groups.
inline constexpr int64_t most_grid_items = (int64_t{1} << 32) - most_items;

/// The bytes of a kernel's struct of parameters, which must outlive this.
struct Parameters {
    template <class T>
        requires std::has_unique_object_representations_v<T> && (sizeof(T) % 8 == 0)
    Parameters(const T& value) : bytes(std::as_bytes(std::span(&value, 1))) {}
    explicit Parameters(std::span<const std::byte> all) : bytes(all) {}

    std::span<const std::byte> bytes;
};

/// The most that a kernel counts to, or steps by, to get through these operands.
int64_t reach_of(Operands operands);
inline int64_t reach_of(OperandList operands) { return reach_of(Operands(operands)); }

/// A kernel that the device has loaded.
class Compiled {
public:
    /// Its indices have 32 bits if they hold twice `reach`. Throws if it needs a type that the device lacks.
    Compiled(Planner& planner, const Source& source, int64_t reach);

    /// The largest power of two that the device and the function allow, up to `most`.
    int group_size(int most = most_items) const;

    KernelPointer on_groups(int64_t groups, Parameters parameters, int most = most_items) const;

    /// For a kernel that deals `count` pieces of work out to however many items it gets.
    KernelPointer for_each(int64_t count, Parameters parameters) const;

private:
    std::shared_ptr<const hal::Function> function_;
    int limit_;
};

void launch(Planner& planner, const char* name, KernelPointer kernel, OperandList reads, OperandList writes);

/// Loads and launches a kernel that loops with FOR_EACH. `reach` is for what it counts beyond its operands.
void launch_for_each(Planner& planner, const char* name, const Source& source, int64_t count, Parameters parameters,
                     OperandList reads, OperandList writes, int64_t reach = 0);

/// Throws unless a group may have this much shared memory.
void require_shared_bytes(const Planner& planner, const char* name, int64_t bytes);

/// Whether a kernel may keep a choice of functions out of line, and so serve them all. Vulkan's drivers inline
/// everything.
bool can_outline(const Planner& planner);

int64_t compute_units(const Planner& planner);

}  // namespace muster::gpu
