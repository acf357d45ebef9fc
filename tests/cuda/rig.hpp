#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "drivers/cuda_like/drivers.hpp"
#include "hal/launch.hpp"
#include "hal/native_graphs.hpp"
#include "support/errors.hpp"
#include "sys/shared_library.hpp"

namespace muster::testing {

using Floats = std::vector<float>;

inline Floats ramp(size_t count, float from = 0) {
    Floats values(count);
    std::iota(values.begin(), values.end(), from);
    return values;
}

/// Sets an environment variable while it lives.
struct Setting {
    Setting(const char* variable, const char* value) : name(variable) { ::setenv(name, value, 1); }
    ~Setting() { ::unsetenv(name); }
    const char* name;
};

/// A driver, and the mock behind it as another library in the process would call it.
class Mock {
public:
    explicit Mock(const std::string& family = "cuda")
        : driver(family == "cuda" ? cuda_like::make_cuda_driver() : cuda_like::make_hip_driver()),
          devices(driver->enumerate()),
          library_(SharedLibrary::already_loaded(family == "cuda" ? "libcuda.so.1" : "libamdhip64.so.7")) {
        if (library_.symbol("mockCount") == nullptr)
            throw std::runtime_error("run this through ctest, which finds the mocks");
    }

    ~Mock() {
        fail("");
        call<void>("mockRevive");
        EXPECT_EQ(count("violations"), 0);
    }

    template <class Result = int, class... Arguments>
    Result call(const char* name, Arguments... arguments) const {
        return reinterpret_cast<Result (*)(Arguments...)>(library_.symbol(name))(arguments...);
    }

    long count(const std::string& name) const { return call<long>("mockCount", name.c_str()); }
    void fail(const std::string& rules) const { call<void>("mockFail", rules.c_str()); }

    std::map<std::string, long> live_objects() const {
        std::map<std::string, long> counts;
        for (const char* kind : {"allocations", "pinned", "streams", "events", "modules", "graphs", "executables"})
            counts[kind] = count(kind);
        return counts;
    }

    std::unique_ptr<hal::Driver> driver;
    std::vector<hal::DeviceInfo> devices;

private:
    SharedLibrary library_;
};

/// An opened device with a queue, which gives back its buffers.
class Rig {
public:
    explicit Rig(Mock& mock, int ordinal = 1)
        : device(mock.driver->open(mock.devices.at(ordinal))),
          queue(device->create_queue()),
          family_(mock.driver->name()) {}

    ~Rig() {
        queue.reset();
        for (void* buffer : buffers_) device->release(buffer, 0);
    }

    hal::Address allocate(size_t bytes) {
        void* buffer = device->allocate(bytes);
        if (buffer == nullptr) fail(ErrorCode::out_of_memory, "no memory for {} bytes", bytes);
        return {buffers_.emplace_back(buffer)};
    }

    template <class T>
    hal::Address upload(const std::vector<T>& values) {
        const hal::Address address = allocate(values.size() * sizeof(T));
        queue->upload(std::as_bytes(std::span(values)), address);
        return address;
    }

    template <class T = float>
    std::vector<T> download(hal::Address address, size_t count) {
        std::vector<T> values(count);
        queue->download(address, std::as_writable_bytes(std::span(values)));
        return values;
    }

    /// Of four floats: to = a + factor * b.
    hal::Command sum(int a, int b, int to, double factor = 1) {
        static std::map<std::string, std::string> binaries;
        if (!binaries.contains(family_)) {
            binaries[family_] = device->compile(R"(
                struct Parameters { double factor; };
                extern "C" __global__ void sum(char* a, long a_at, char* b, long b_at, char* to, long to_at, Parameters p) {
                    const int i = threadIdx.x;
                    ((float*)(to + to_at))[i] = ((float*)(a + a_at))[i] + p.factor * ((float*)(b + b_at))[i];
                })",
                                                "sum");
        }
        if (!function_) function_ = device->load(binaries[family_], "sum");
        auto launch = std::make_shared<hal::Launch>();
        launch->function = function_;
        launch->group_size = 4;
        launch->parameters.resize(sizeof factor);
        std::memcpy(launch->parameters.data(), &factor, sizeof factor);
        return {"sum", launch, {{a}, {b}, {to, 0, {}, true}}};
    }

    /// From the vendor's library, with the last slot for its workspace. Its kernel is null if that declines.
    hal::Command product(const hal::Gemm& gemm, std::vector<hal::Binding> operands, std::vector<hal::Address>& slots) {
        const auto [kernel, workspace_bytes] = device->vendor_gemm(gemm);
        slots.push_back(allocate(workspace_bytes + 1));
        operands.push_back({static_cast<int>(slots.size()) - 1, 1, {}, true});
        return {"product", kernel, std::move(operands)};
    }

    /// Of 2 x 2 matrices.
    hal::Command product(int a, int b, int to, std::vector<hal::Address>& slots) {
        return product({.rows = 2, .columns = 2, .depth = 2, .a = {false, 2}, .b = {false, 2}, .is_aligned = true},
                       {{a}, {b}, {}, {}, {to, 0, {}, true}}, slots);
    }

    std::unique_ptr<hal::Device> device;
    std::unique_ptr<hal::Queue> queue;

private:
    std::string family_;
    std::shared_ptr<const hal::Function> function_;
    std::vector<void*> buffers_;
};

}  // namespace muster::testing
