// Replaces this program's operator new, to run out of host memory at each allocation in turn.

#include <array>
#include <cstdlib>
#include <new>

#include "capi/handles.hpp"
#include "muster/muster.hpp"

namespace {

/// Negative for no limit.
thread_local int allocations_left = -1;

}  // namespace

void* operator new(size_t size, const std::nothrow_t& /*unused*/) noexcept {
    if (allocations_left == 0) return nullptr;
    if (allocations_left > 0) --allocations_left;
    return std::malloc(size + (size == 0 ? 1 : 0));
}

void* operator new(size_t size) {
    if (void* memory = operator new(size, std::nothrow)) return memory;
    throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace muster::testing {
namespace {

TEST(CErrors, ComeBackEvenWithoutMemory) {
    const Handle x = floats({1, 1, 3});
    muster_tensor* out = nullptr;
    int failures = 0;
    for (; out == nullptr; ++failures) {
        allocations_left = failures;
        muster_error* error = muster_conv1d(x.get(), x.get(), nullptr, 1, 1, 1, 1, &out);
        allocations_left = -1;
        const Outcome outcome(error);
        ASSERT_EQ(outcome.code, out == nullptr ? MUSTER_ERROR_OUT_OF_MEMORY : MUSTER_OK) << outcome.message;
        ASSERT_EQ(outcome.message.empty(), out != nullptr);
    }
    EXPECT_GT(failures, 5);
    EXPECT_EQ(values_of({out, muster_tensor_free}), (Floats{2, 5, 2}));
}

/// Lets ever more allocations succeed, until `work` does. Anything thrown but an Error fails the test.
template <class Work>
void expect_only_errors(const Work& work) {
    int failures = 0;
    for (bool is_done = false; !is_done; failures += 1 + failures / 50) {
        try {
            allocations_left = failures;
            work();
            allocations_left = -1;
            is_done = true;
        } catch (...) {
            allocations_left = -1;
            try {
                throw;
            } catch (const Error& error) {
                ASSERT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
            }
        }
    }
    EXPECT_GT(failures, 1);
}

TEST(CppErrors, AreNeverBadAlloc) {
    const std::filesystem::path digits = "examples/digits/digits.onnx";
    const ModelOptions options{.devices = "cpu", .threads = 1};
    const NamedTensors inputs{{"image", tensor(std::vector<float>(64), {1, 1, 8, 8})}};
    const std::vector<Tensor> parts(20, inputs.at("image"));
    const std::vector<ops::Argument> arguments{parts};
    const ops::Op stack("stack");
    const Model model(digits, options);
    const CapturedFunction function = [](const std::vector<Tensor>& in) { return std::vector{in[0] + in[1]}; };
    expect_only_errors([&] { Model(digits, options); });
    expect_only_errors([&] { model.run(inputs); });
    expect_only_errors([&] { stack(arguments); });
    expect_only_errors([&] { parts[0].to(DType::f64); });
    expect_only_errors([&] { parts[0].to_vector<float>(); });
    expect_only_errors([&] { capture(function, parts)(parts); });
}

}  // namespace
}  // namespace muster::testing
