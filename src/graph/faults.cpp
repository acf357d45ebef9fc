#include "graph/faults.hpp"

#include "base/error.hpp"
#include "kernels/gpu/planners.hpp"

namespace muster::graph {

Faults::Faults(const Program& program, hal::Queue& queue)
    : program_(program),
      queue_(queue),
      records_(*program.device, program.fallible_commands.size() * sizeof(gpu::FaultRecord), queue) {
    const std::vector<gpu::FaultRecord> zeros(program.fallible_commands.size());
    queue.upload(std::as_bytes(std::span(zeros)), address());
}

void Faults::check() const {
    std::vector<gpu::FaultRecord> records(program_.fallible_commands.size());
    queue_.download(address(), std::as_writable_bytes(std::span(records)));
    for (size_t i = 0; i < records.size(); ++i) {
        if (records[i] == gpu::FaultRecord{}) continue;
        try {
            gpu::throw_fault(records[i]);
        } catch (const Error& error) {
            const auto& origins = program_.commands[program_.fallible_commands[i]].origins;
            if (origins.empty()) throw;
            rethrow_with("[" + origins.front() + "]", error);
        }
    }
}

}  // namespace muster::graph
