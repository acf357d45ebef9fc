#pragma once

#include "exec/executable.hpp"

namespace muster::exec {

/// One run of an executable: it launches planned segments, and does what lies between them.
class Interpreter {
public:
    Interpreter(Executable& executable, const Bindings& bindings) : executable_(executable), bindings_(bindings) {}

    ir::Objects run(ir::Objects inputs);

private:
    using Registers = std::vector<plan::Register>;
    using Routine = Executable::Routine;

    Routine& routine_of(const ir::Function& function) { return executable_.routines_.at(&function); }

    /// Takes the function's inputs from the frame, and leaves its outputs there.
    void execute(Routine& routine, plan::Frame& frame);
    void launch(const Plan& plan, plan::Frame& frame);
    void interpret(Routine& routine, size_t position, plan::Frame& frame);
    Registers run_host_op(const ir::Function::Node& node, Registers inputs);
    Registers run_if(const ir::Function::Node& node, Registers inputs);
    Registers run_loop(const ir::Function::Node& node, Registers inputs);

    /// With a constant as a tensor, and half floats in their own dtype.
    ir::Object object_in(plan::Register value);

    /// The only element of a tensor.
    int64_t integer_in(const plan::Register& value);

    Executable& executable_;
    const Bindings& bindings_;
};

}  // namespace muster::exec
