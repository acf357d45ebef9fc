// Times each command of a model: profile_model MODEL BATCH THREADS RUNS. Symbolic axes after the first get 128.

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <random>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "drivers/cpu/host_kernel.hpp"
#include "exec/executable.hpp"
#include "onnx/import.hpp"
#include "runtime/registry.hpp"

namespace muster {
namespace {

template <class Work>
double milliseconds(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> times) {
    std::ranges::sort(times);
    return times[times.size() / 2];
}

/// Floats are noise, since some kernels choose their way by the data. Ones suit token ids and masks alike.
StridedTensor made_up(const ValueInfo& input, int64_t batch) {
    Shape shape;
    for (const Dimension& axis : input.shape.value()) shape.push_back(axis.size.value_or(shape.empty() ? batch : 128));
    StridedTensor tensor = StridedTensor::empty(runtime::host_device(), input.dtype.value(), shape);
    std::mt19937 random(static_cast<unsigned>(batch));
    std::normal_distribution<double> noise;
    for (int64_t i = shape.numel() - 1; i >= 0; --i)
        store_element(tensor.dtype, tensor.host_data(), i, is_float(tensor.dtype) ? noise(random) : 1);
    return tensor;
}

void profile(const char* path, int64_t batch, int threads, int runs) {
    onnx::Imported model;
    fmt::print("load {:.2f} ms\n", milliseconds([&] { model = onnx::import_file(path, {}); }));
    exec::Executable executable(std::move(model.function), runtime::host_device(), {threads});
    std::vector<StridedTensor> inputs;
    plan::Program program;
    for (const int64_t rows : {batch + 1, batch}) {
        inputs.clear();
        for (const ValueInfo& input : model.inputs) inputs.push_back(made_up(input, rows));
        fmt::print("plan for {} rows {:.2f} ms\n", rows,
                   milliseconds([&] { program = executable.plan(inputs)->segment.program; }));
    }

    std::vector<std::vector<double>> times(program.commands.size());
    for (size_t i = 0; i < times.size(); ++i) {
        auto& kernel = program.commands[i].kernel;
        kernel = std::make_shared<cpu::HostKernel>([inner = kernel, &own = times[i]](cpu::Arguments arguments) {
            own.push_back(milliseconds([&] { static_cast<const cpu::HostKernel&>(*inner).function(arguments); }));
        });
    }
    const auto pointers = exec::pointers_to(inputs);
    std::vector<double> totals(static_cast<size_t>(std::max(runs, 1)));
    for (double& total : totals) total = milliseconds([&] { exec::replay(program, pointers); });

    std::map<std::string, double> by_kind;
    for (size_t i = 0; i < times.size(); ++i) {
        const hal::Command& command = program.commands[i];
        std::vector<int64_t> kibibytes;
        for (const hal::Binding& binding : command.bindings) kibibytes.push_back(binding.touched.size() >> 10);
        fmt::print("{:8.3f} ms  {:<10} KiB {}  {}\n", median(times[i]), command.name, kibibytes,
                   command.origins.empty() ? "" : command.origins.front());
        by_kind[command.name] += median(times[i]);
    }
    for (const auto& [name, time] : by_kind) fmt::print("all {} {:.3f} ms\n", name, time);
    fmt::print("run {:.3f} ms, best {:.3f} ms, arena {} KiB\n", median(totals), std::ranges::min(totals),
               program.arena_bytes >> 10);
}

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {
    try {
        muster::require(count == 5, "usage: profile_model MODEL BATCH THREADS RUNS");
        muster::profile(arguments[1], std::stoll(arguments[2]), std::max(std::stoi(arguments[3]), 1),
                        std::stoi(arguments[4]));
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 2;
    }
}
