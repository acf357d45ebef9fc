#include "gpu/devices.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "drivers/opencl/opencl_driver.hpp"
#include "drivers/vulkan/vulkan_driver.hpp"
#include "sys/disk_cache.hpp"

namespace muster::testing {
namespace {

std::map<int64_t, int> matmuls_by_depth;

/// Reads a hal::Gemm without an epilogue as its header describes it, and nothing like the portable kernels do.
constexpr auto library_source = R"(
typedef struct { long rows, columns, depth, count; long a[3], b[3]; } Gemm;
long offset(const long* matrix, long batch, long row, long column) {
    return batch * matrix[2] + (matrix[0] ? column * matrix[1] + row : row * matrix[1] + column);
}
__kernel void library(__global float* a, long a_offset, __global float* b, long b_offset,
                      __global float* bias, long bias_offset, __global float* residual, long residual_offset,
                      __global float* c, long c_offset, __global char* workspace, long workspace_offset, Gemm p) {
    const long i = get_global_id(0), batch = i / p.columns / p.rows;
    if (i >= p.count) return;
    float sum = 0;
    for (long k = 0; k < p.depth; ++k) {
        sum += a[a_offset / 4 + offset(p.a, batch, i / p.columns % p.rows, k)] *
               b[b_offset / 4 + offset(p.b, batch, k, i % p.columns)];
    }
    c[c_offset / 4 + i] = sum;
})";

class PosingDevice final : public hal::Device {
public:
    PosingDevice(std::unique_ptr<hal::Device> real, const Card& card) : real_(std::move(real)), card_(card) {}

    void* allocate(size_t bytes) override { return real_->allocate(bytes); }
    void release(void* buffer, size_t bytes) noexcept override { real_->release(buffer, bytes); }
    std::unique_ptr<hal::Queue> create_queue() override { return real_->create_queue(); }

    std::string compiler_identity() override {
        return real_->compiler_identity() + (card_.forces_wide_indices ? " wide" : "");
    }
    std::string compile(const std::string& source, const std::string& entry) override {
        return real_->compile(card_.text_to_compile(source), entry);
    }
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override {
        return real_->load(binary, entry);
    }

    hal::LibraryKernel vendor_gemm(const hal::Gemm& product) override {
        if (!card_.has_library || product.dtype != DType::f32 || product.has_bias || product.residual ||
            product.has_relu)
            return {};
        ++matmuls_by_depth[product.depth];
        if (!library_) library_ = load(compile(library_source, "library"), "library");
        const auto [batch, rows, columns, depth] =
            std::tie(product.batch, product.rows, product.columns, product.depth);
        const auto [a, b] = std::tie(product.a, product.b);
        const int64_t count = batch * rows * columns;
        const std::array<int64_t, 10> fields{rows,           columns,         depth,
                                             count,          a.is_transposed, a.leading_stride,
                                             a.batch_stride, b.is_transposed, b.leading_stride,
                                             b.batch_stride};
        auto kernel = std::make_shared<hal::Launch>();
        kernel->function = library_;
        kernel->group_size = 64;
        kernel->groups = ceil_div(count, kernel->group_size);
        kernel->parameters.resize(sizeof fields);
        std::memcpy(kernel->parameters.data(), fields.data(), sizeof fields);
        return {kernel};
    }

private:
    std::unique_ptr<hal::Device> real_;
    Card card_;
    std::shared_ptr<const hal::Function> library_;
};

class PosingDriver final : public hal::Driver {
public:
    PosingDriver(hal::Driver& real, const hal::DeviceInfo& info, const Card& card)
        : real_(real), info_(info), card_(card), device(*this, enumerate().front()) {}

    std::string_view name() const override { return real_.name(); }
    std::vector<hal::DeviceInfo> enumerate() override { return {card_.disguise(info_)}; }
    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& /*disguised*/) override {
        return std::make_unique<PosingDevice>(real_.open(info_), card_);
    }

private:
    hal::Driver& real_;
    hal::DeviceInfo info_;
    Card card_;

public:
    runtime::Device device;
};

DiskCache verdicts() {
    avoid_users_caches();
    return {"kernel-checks", 256 << 20};
}

}  // namespace

hal::DeviceInfo Card::disguise(hal::DeviceInfo info) const {
    info.compute_units = compute_units;
    info.limits.group_size = limits.group_size;
    info.limits.shared_bytes = limits.shared_bytes;
    info.limits.has_f64 = limits.has_f64;
    info.tensor_cores = tensor_cores;
    return info;
}

std::string Card::text_to_compile(std::string source) const {
    const std::string narrow = "#define INDEX_BITS 32";
    if (!forces_wide_indices) return source;
    EXPECT_TRUE(source.starts_with(narrow));
    return source.replace(0, narrow.size(), "#define INDEX_BITS 64");
}

runtime::Device* opencl_device(const std::string& name, const Card& card) {
    avoid_users_caches();
    static hal::Driver* const driver = opencl::make_driver().release();
    static const std::vector<hal::DeviceInfo> found = driver->enumerate();
    static auto* const posing = new std::deque<PosingDriver>;
    const auto info = std::ranges::find_if(found, [&](const auto& one) { return one.name.find(name) != name.npos; });
    return info == found.end() ? nullptr : &posing->emplace_back(*driver, *info, card).device;
}

runtime::Device* vulkan_device(int compute_units) {
    avoid_users_caches();
    static hal::Driver* const driver = vulkan::make_driver().release();
    static const std::vector<hal::DeviceInfo> found = driver->enumerate();
    static auto* const posing = new std::deque<PosingDriver>;
    if (found.empty()) return nullptr;
    return &posing->emplace_back(*driver, found[0], Card{"vulkan", compute_units, found[0].limits}).device;
}

int library_matmuls(int64_t depth) { return matmuls_by_depth[depth]; }

void avoid_users_caches() {
    ::setenv("MUSTER_CACHE_DIR", FALLBACK_CACHE, 0);
    ::setenv("POCL_CACHE_DIR", FALLBACK_CACHE "/pocl", 0);
}

bool has_passed(const std::string& key) { return verdicts().find(key).has_value(); }

void remember_pass(const std::string& key) { verdicts().store(key, "passed"); }

}  // namespace muster::testing
