#pragma once

#include <vector>

#include "ir/lowering.hpp"
#include "plan/program.hpp"
#include "plan/registers.hpp"

namespace muster::plan {

/// As many nodes as can be planned without seeing data: all of them, for most models.
struct Segment {
    /// A variable that is still needed afterwards. Weights are none, since each segment can lower those that it needs.
    struct LiveOut {
        int variable = ir::absent;
        int output = -1;  ///< of the program; without one it is `folded`, or nothing
        std::shared_ptr<Folded> folded;
        std::optional<DType> stands_for;
        int result = -1;  ///< its position among the outputs of the whole executable, if it is final
    };

    /// Counts the tokens that are no padding. With few of them, a plan for only so many is quicker.
    struct Census {
        Program program;     ///< takes the same inputs, and gives an int64
        int64_t tokens = 0;  ///< with the padding
    };

    /// About what it keeps in memory, apart from weights.
    size_t bytes() const {
        return program.bytes() + (census ? census->program.bytes() : 0) +
               live_outs.size() * (sizeof(LiveOut) + sizeof(Folded));
    }

    size_t end = 0;               ///< the node after its last
    bool is_interpreted = false;  ///< that node, which otherwise begins the next segment
    Program program;
    std::optional<Census> census;

    // The plan holds while these variables hold the same constants, or tensors of the same types and strides,
    std::vector<int> reads;
    // and while these also hold the same elements.
    std::vector<int> contents;

    std::vector<int> inputs;     ///< of the program
    std::vector<int> last_uses;  ///< variables that no later node needs
    std::vector<LiveOut> live_outs;
};

/// What becomes of a function's outputs.
enum class Role : std::uint8_t {
    main,    ///< they are contiguous tensors in memory of their own
    body,    ///< they may be views, or constants
    branch,  ///< and half floats may stay in f32
};

/// What the segments of all an executable's functions share.
struct Target {
    runtime::Device& device;
    op::PlanOptions options;
    ir::ConstantPool constants;
};

/// Plans the segments of one function, each in a time that does not depend on the others. What it is given must outlive
/// it.
class SegmentPlanner {
public:
    SegmentPlanner(const ir::Function& function, Role role, Target& target);

    /// From a node on, for what the frame holds. If that node needs the elements of tensors, they count as constants;
    /// unless `may_read`, it throws ir::NeedsData instead. With `most_tokens`, the plan holds only while its census
    /// counts no more. Not for concurrent use.
    Segment plan(size_t start, const Frame& frame, bool may_read, std::optional<int64_t> most_tokens = {});

    /// Whether a variable is an output, or is read by this node or a later one.
    bool is_needed_from(size_t node, int variable) const {
        return variable != ir::absent && uses_[variable].end > node;
    }

private:
    class Draft;

    struct Uses {
        size_t end = 0;         // the node after the last that reads it; beyond all nodes for an output
        int leaf = ir::absent;  // the node that gives it, if that is a leaf
        int result = -1;        // its first position among the outputs
    };

    /// How a segment came by a variable's value.
    struct Mark {
        std::uint64_t segment = 0;
        bool is_assigned = false;
    };

    const ir::Function& function_;
    Role role_;
    Target& target_;
    std::vector<Uses> uses_;

    // By variable, and stale unless marked by the latest segment.
    ir::Variables variables_;
    std::vector<Mark> marks_;
    std::uint64_t segments_ = 0;
};

}  // namespace muster::plan
