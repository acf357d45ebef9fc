#pragma once

#include <unordered_map>

#include "drivers/vulkan/clock.hpp"
#include "drivers/vulkan/compiler.hpp"

namespace muster::vulkan {

class Device final : public hal::Device {
public:
    Device(const Description& description, const hal::DeviceInfo& info);

    void* allocate(size_t bytes) override;
    void release(void* buffer, size_t bytes) noexcept override;
    std::unique_ptr<hal::Queue> create_queue() override;

    std::string compiler_identity() override { return vulkan::compiler_identity(context); }
    std::string compile(const std::string& source, const std::string& entry) override {
        return vulkan::compile(context, source, entry);
    }
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override {
        return vulkan::load(context, binary, entry);
    }

    std::optional<hal::FreeMemory> free_memory() override { return context.description.free_memory(); }

    const Context context;
    Heap host_memory;

private:
    Heap memory_;
    std::mutex mutex_;
    std::unordered_map<void*, Owned<Buffer*>> buffers_;

public:
    Clock clock;
    Timeline timeline;  ///< last, so that the work has ended before anything else is destroyed
};

std::unique_ptr<hal::Queue> make_queue(Device& device);

}  // namespace muster::vulkan
