#pragma once

// What a device's kernel planners see of the program being planned.

#include <memory>
#include <span>

#include "base/function_ref.hpp"
#include "base/layout.hpp"
#include "hal/command.hpp"
#include "muster/dtype.hpp"
#include "muster/precision.hpp"

namespace muster {
class Key;
}

namespace muster::op {

/// The kernels that a GPU has for a matmul, a convolution or attention.
enum class GpuForm : std::uint8_t {
    best,  ///< whichever suits the work and has passed its trial
    large_tiles,
    medium_tiles,
    small_tiles,
    teams,  ///< small tiles, with several teams along the depth
    large_mma,
    medium_mma,
    small_mma,
    library,
};

struct PlanOptions {
    int threads = 1;
    Precision precision = Precision::standard;

    /// Most runs will take a token at a time. They are bound by the bytes of the weights and by the number of commands,
    /// and one plan serves many of them, so it pays to plan with more care.
    bool decodes = false;

    /// For checks: work of any size takes this form, untried, wherever the device and the dtypes allow it.
    GpuForm form = GpuForm::best;
};

/// A view of one of the program's buffers. A default-made one is an absent input.
struct Operand {
    int buffer = -1;
    DType dtype = DType::f32;
    Layout layout;

    explicit operator bool() const { return buffer >= 0; }
    const Shape& shape() const { return layout.shape; }
    Operand viewed_as(const Layout& other) const { return {buffer, dtype, other}; }
};

using Operands = std::span<const Operand>;

class Planner {
public:
    Planner() = default;
    Planner(const Planner&) = delete;
    Planner& operator=(const Planner&) = delete;
    virtual ~Planner() = default;

    virtual const PlanOptions& options() const = 0;
    virtual bool is_constant(const Operand& operand) const = 0;

    /// For a constant that is a cast, the dtype that it was cast from; otherwise its own.
    virtual DType stored_dtype(const Operand& operand) const = 0;

    /// What `look` says of a constant, given its first element on the host. It is asked once for all programs of the
    /// model.
    virtual int64_t inspect(const char* name, const Operand& constant, FunctionRef<int64_t(const std::byte*)> look) = 0;

    /// A new buffer for a dense layout. It shares the arena with those that are not in use at the same time.
    virtual Operand allocate(DType dtype, const Layout& layout) = 0;

    /// The same for the primitive's result, a channels-last image, if its kernel can leave gaps between the pixels. One
    /// that is only concatenated along its channels then lies in that result.
    virtual Operand allocate_image(DType dtype, const Layout& layout) = 0;

    /// The result of the concatenation that is being planned, if some of its parts lie in it already.
    virtual Operand begun_result() const = 0;

    /// Adds a command, whose kernel gets the operands that it reads and then those that it writes.
    virtual void launch(const char* name, std::shared_ptr<const hal::Kernel> kernel, Operands reads,
                        Operands writes) = 0;

    /// Another form of `source`, such as packed weights, in a dense layout. `make` gives a kernel of (source, result),
    /// and `format` tells that kernel from any other that gives this layout. For a constant it runs once, now, and all
    /// programs of the model share the result; otherwise it becomes a command.
    virtual Operand prepare(const char* name, const Operand& source, const Layout& layout, const Key& format,
                            FunctionRef<std::shared_ptr<const hal::Kernel>()> make) = 0;
};

}  // namespace muster::op
