#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "exec/captured_graph.hpp"

namespace muster::exec {

/// The op of the calls that stand for a copy.
extern const op::NamedOp copy_op;

/// Writes down the calls that one thread makes while this lives. They also run, so that errors arise where they would
/// without it, and so that real views show which tensors share memory.
///
/// A tensor that the function computes is a variable. Any other is held, to be read and written in place by replays.
/// Writing into a variable that has no other view assigns a new one; otherwise its memory becomes a held tensor.
/// Tensors are known by their addresses, as the public handles keep those.
class Capture {
public:
    explicit Capture(Inputs examples);
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture();

    /// Whether any thread is capturing. If none is, there is no need to tell this class anything.
    static bool is_any_open() { return open_count.load(std::memory_order_relaxed) > 0; }

    /// Throws ErrorCode::invalid_state, "cannot `what` during capture", if the calling thread is capturing.
    static void refuse(const char* what);

    /// The calling thread's, or null.
    static Capture* current();

    /// The same for a thread that is about to use these tensors. Throws if they are part of another's.
    static Capture* for_use_of(Inputs tensors);

    /// While one lives, the thread's calls are not written down.
    class Pause {
    public:
        Pause();
        Pause(const Pause&) = delete;
        Pause& operator=(const Pause&) = delete;
        ~Pause();

    private:
        Capture* paused_;
    };

    /// To call the function with.
    const std::vector<std::shared_ptr<const StridedTensor>>& arguments() const { return arguments_; }

    /// Null until a tensor has settled it.
    runtime::Device* device() const { return captured_.device; }

    void add_call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes, Inputs outputs);
    void add_callback(std::string label, std::shared_ptr<const ir::Callback> callback, runtime::Device& device);
    void add_seed(const StridedTensor& seed);

    /// Makes the copy too.
    void copy_into(const StridedTensor& destination, const StridedTensor& source);

    void fix_sizes(const char* why);

    /// For a tensor that no op made.
    void note_new(const StridedTensor& tensor, bool owns_memory);
    void note_size_read(const StridedTensor& tensor);

    /// Throws ErrorCode::invalid_state if a capture rules out using its values outside ops.
    static void check_host_access(const StridedTensor& tensor);

    Captured finish(Inputs outputs) &&;

private:
    /// A storage that came about during the capture.
    struct Memory {
        enum class Role : std::uint8_t { made_on_host, wrapped, variable, held_temporary };

        StridedTensor whole() const { return {storage.lock(), dtype, layout}; }

        std::weak_ptr<Storage> storage;  // also keeps its address from being reused
        DType dtype;
        Layout layout;
        Role role;
        int variable = ir::absent;  // the whole's
        bool is_argument = false;
    };

    Memory* memory_of(const StridedTensor& tensor);
    bool is_variable(const StridedTensor& tensor);
    Memory& claim(const StridedTensor& tensor, int variable);
    void use_device(runtime::Device& device);
    int new_variable() { return captured_.function->variable_count++; }
    int variable_of(const StridedTensor& tensor);
    int hold(const StridedTensor& tensor);
    void keep_first_contents(Memory& memory);
    size_t input_position(int variable) const;
    int add_copy(int source);
    void add_write(int source, int destination);
    void add_node(std::string_view name, std::vector<int> inputs, std::vector<int> outputs,
                  decltype(ir::Function::Node::action) action);

    static inline std::atomic<int> open_count = 0;

    Captured captured_;
    std::vector<std::shared_ptr<const StridedTensor>> arguments_;
    std::unordered_map<const Storage*, Memory> memories_;
    std::unordered_map<const StridedTensor*, int> variables_;  // by handle
    // Positions in captured_.held, by storage and then by dtype and layout.
    std::unordered_map<const Storage*, std::unordered_map<std::string, size_t>> held_;
};

}  // namespace muster::exec
