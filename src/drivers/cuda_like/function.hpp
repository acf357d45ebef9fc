#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "drivers/cuda_like/context.hpp"
#include "hal/launch.hpp"

namespace muster::cuda_like {

class Function final : public hal::Function {
public:
    Function(std::shared_ptr<Context> context, std::string_view binary, const std::string& entry);
    ~Function() override;

    int max_group_size() const override { return max_group_size_; }

    /// Throws unless the launch's function was loaded on this context's device.
    static FunctionHandle handle_for(const hal::Launch& launch, const Context& context);

private:
    std::shared_ptr<Context> context_;
    std::string binary_;  // terminated, as PTX must be, and kept, because HIP may read it again at the first launch
    ModuleHandle module_ = nullptr;
    FunctionHandle handle_ = nullptr;
    int max_group_size_ = 0;
};

/// A launch's arguments, laid out as its function takes them. One serves many launches in turn.
class Arguments {
public:
    void set(const hal::Command& command, const hal::Launch& launch, std::span<const hal::Address> slots);

    /// The address of each, as CUDA takes them.
    void** each() { return pointers_.data(); }

    /// All of them as one block, as HIP takes them.
    void* block() { return words_.data(); }
    size_t bytes() const { return words_.size() * sizeof(std::uint64_t); }

private:
    std::vector<std::uint64_t> words_;
    std::vector<void*> pointers_;
};

inline std::byte* pointer_to(hal::Address address) { return static_cast<std::byte*>(address.buffer) + address.offset; }

}  // namespace muster::cuda_like
