#include "drivers/vulkan/batch.hpp"

#include <cstring>

#include "base/error.hpp"
#include "drivers/vulkan/compiler.hpp"

namespace muster::vulkan {
namespace {

/// A kernel's arguments fit in this, as they do in OpenCL's least. Push constants are promised only 128 bytes.
constexpr size_t block_bytes = 1024;
constexpr size_t most_launches = 64;

constexpr VkPipelineStageFlags work = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

Batch::Batch(const Context& context, Heap& host_memory)
    : context_(context), blocks_(host_memory.allocate(most_launches * block_bytes)) {
    const Api& vk = context.vk;
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
    const VkDescriptorPoolCreateInfo descriptors{
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
    descriptor_pool_ = MUSTER_VULKAN_CREATE(context, DescriptorPool, descriptors);
    const VkDescriptorSetLayout layout = context.set_layout();
    const VkDescriptorSetAllocateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                          descriptor_pool_.get(), 1, &layout};
    context.check(vk.AllocateDescriptorSets(context.device(), &set, &descriptors_), "vkAllocateDescriptorSets");
    const VkDescriptorBufferInfo first_block{blocks_->whole, blocks_->offset, block_bytes};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = descriptors_,
                                     .descriptorCount = 1,
                                     .descriptorType = size.type,
                                     .pBufferInfo = &first_block};
    vk.UpdateDescriptorSets(context.device(), 1, &write, 0, nullptr);

    const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .queueFamilyIndex = context.description.queue_family};
    command_pool_ = MUSTER_VULKAN_CREATE(context, CommandPool, pool);
    const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, command_pool_.get(),
                                          VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    context.check(vk.AllocateCommandBuffers(context.device(), &one, &commands_), "vkAllocateCommandBuffers");
}

void Batch::begin() {
    context_.check(context_.vk.ResetCommandPool(context_.device(), command_pool_.get(), 0), "vkResetCommandPool");
    launches_.clear();
    buffers.clear();
    const VkCommandBufferBeginInfo plainly{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    context_.check(context_.vk.BeginCommandBuffer(commands_, &plainly), "vkBeginCommandBuffer");
    barrier();
}

void Batch::end() {
    const VkMemoryBarrier to_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, VK_ACCESS_HOST_READ_BIT};
    context_.vk.CmdPipelineBarrier(commands_, work, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, nullptr, 0, nullptr);
    context_.check(context_.vk.EndCommandBuffer(commands_), "vkEndCommandBuffer");
}

void Batch::barrier() {
    const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, reads | writes};
    context_.vk.CmdPipelineBarrier(commands_, work, work, 0, 1, &all, 0, nullptr, 0, nullptr);
}

bool Batch::has_room_for_a_launch() const { return launches_.size() < most_launches; }

void Batch::dispatch(const hal::Command& command, const PushConstants& constants, std::uint32_t groups) {
    const auto& launch = static_cast<const hal::Launch&>(*command.kernel);
    const auto& function = static_cast<const Function&>(*launch.function);
    const size_t address_bytes = command.bindings.size() * sizeof(VkDeviceAddress);
    if (launch.group_size != function.group_size || address_bytes + launch.parameters.size() > block_bytes)
        fail(ErrorCode::internal, "{} cannot launch {} as it was planned", context_.info.key, command.name);

    const auto offset = static_cast<std::uint32_t>(launches_.size() * block_bytes);
    launches_.push_back({&command, blocks_->mapped + offset});
    std::memcpy(blocks_->mapped + offset + address_bytes, launch.parameters.data(), launch.parameters.size());
    held.push_back(launch.function);

    const Api& vk = context_.vk;
    const VkPipelineLayout layout = context_.pipeline_layout();
    vk.CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, function.pipeline.get());
    vk.CmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &descriptors_, 1, &offset);
    vk.CmdPushConstants(commands_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants, &constants);
    vk.CmdDispatch(commands_, groups, 1, 1);
}

void Batch::bind(std::span<const hal::Address> slots) {
    buffers.clear();
    for (auto [command, place] : launches_) {
        for (const hal::Binding& binding : command->bindings) {
            VkDeviceAddress address = 0;
            if (binding.slot != hal::Binding::absent) {
                const hal::Address slot = slots[binding.slot];
                address = buffers.emplace_back(&buffer_of(slot))->address + slot.offset + binding.offset;
            }
            std::memcpy(place, &address, sizeof address);
            place += sizeof address;
        }
    }
}

void Batch::copy(Buffer& source, VkDeviceSize from, Buffer& destination, VkDeviceSize to, VkDeviceSize bytes) {
    const VkBufferCopy region{source.offset + from, destination.offset + to, bytes};
    context_.vk.CmdCopyBuffer(commands_, source.whole, destination.whole, 1, &region);
    buffers.insert(buffers.end(), {&source, &destination});
}

}  // namespace muster::vulkan
