#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "api/captured.hpp"
#include "muster/tensor.hpp"

namespace muster {

/// Writes down the calls that one thread makes while this lives. They also run, so that errors arise where they would
/// without it, and so that real views show which tensors share memory.
///
/// A tensor that the function computes is a variable. Any other is held, to be read and written in place by replays.
/// Writing into a variable that has no other view assigns a new one; otherwise its memory becomes a held tensor.
class Capture {
public:
    explicit Capture(std::span<const Tensor> examples);
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture();

    /// The calling thread's, or null.
    static Capture* current();

    /// The same for a thread that is about to use these tensors. Throws if they are part of another's.
    static Capture* for_use_of(std::span<const Tensor> tensors);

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
    const std::vector<Tensor>& arguments() const { return arguments_; }

    /// Null until a tensor has settled it.
    runtime::Device* device() const { return captured_.device; }

    void add_call(const op::NamedOp& op, std::span<const Tensor> inputs, const op::Attributes& attributes,
                  std::span<const Tensor> outputs);
    void add_host_step(std::string label, std::shared_ptr<const graph::HostStep> step, runtime::Device& device);
    void add_seed(const Tensor& seed);

    /// Makes the copy too.
    void copy_into(const StridedTensor& destination, const StridedTensor& source);

    void fix_sizes(const char* why);

    // What the hooks in api/call.hpp lead to.
    void note_new(const StridedTensor& tensor, bool owns_memory);
    void note_size_read(const StridedTensor& tensor);
    static void check_host_access(const StridedTensor& tensor);

    Captured finish(std::span<const Tensor> outputs) &&;

private:
    /// A storage that came about during the capture.
    struct Memory {
        enum class Role : std::uint8_t { made_on_host, wrapped, variable, held_temporary };

        StridedTensor whole() const { return {storage.lock(), dtype, layout}; }

        std::weak_ptr<Storage> storage;  // also keeps its address from being reused
        DType dtype;
        Layout layout;
        Role role;
        int variable = graph::Script::absent;  // the whole's
        bool is_argument = false;
    };

    Memory* memory_of(const StridedTensor& tensor);
    bool is_variable(const StridedTensor& tensor);
    Memory& claim(const StridedTensor& tensor, int variable);
    void use_device(runtime::Device& device);
    int new_variable() { return captured_.script.variable_count++; }
    int variable_of(const StridedTensor& tensor);
    int hold(const StridedTensor& tensor);
    void keep_first_contents(Memory& memory);
    size_t input_position(int variable) const;
    int add_copy(int source);
    void add_write(int source, int destination);
    void add_step(std::string_view name, decltype(graph::Script::Step::action) action);

    Captured captured_;
    std::vector<Tensor> arguments_;
    std::unordered_map<const Storage*, Memory> memories_;
    std::unordered_map<const StridedTensor*, int> variables_;  // by handle
    // Positions in captured_.held, by storage and then by dtype and layout.
    std::unordered_map<const Storage*, std::unordered_map<std::string, size_t>> held_;
};

}  // namespace muster
