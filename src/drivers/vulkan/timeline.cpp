#include "drivers/vulkan/timeline.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "hal/launch.hpp"

namespace muster::vulkan {
namespace {

/// The host waits rather than get further ahead of the card.
constexpr size_t most_running = 64;

/// The shortest watchdogs bark after two seconds. These take a weak card of each kind about half of one.
constexpr double most_flops_integrated = 8e9;
constexpr double most_flops_discrete = 32e9;

/// Such a card moves a byte in the time of about four.
double flops_of(const hal::Command& command) {
    int64_t bytes = 0;
    for (const hal::Binding& binding : command.bindings) bytes += binding.touched.size();
    return std::max({command.flops, 4 * static_cast<double>(bytes), 1.0});
}

}  // namespace

Timeline::Timeline(const Context& context, Heap& host_memory)
    : context_(context), host_memory_(host_memory), loops_were_cut_(host_memory.allocate(sizeof(std::uint32_t))) {
    *loops_were_cut_->mapped = std::byte{0};
    const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    reached_ = MUSTER_VULKAN_CREATE(context, Semaphore, semaphore);
    context.vk.GetDeviceQueue(context.device(), context.description.queue_family, 0, &queue_);
}

void Timeline::drain() noexcept {
    const std::scoped_lock lock(mutex_);
    context_.vk.DeviceWaitIdle(context_.device());
}

BatchPointer Timeline::new_batch() {
    BatchPointer batch;
    for (std::unique_lock lock(mutex_); !batch && !running_.empty();) {
        const std::uint64_t oldest = running_.front().first;
        if (has_reached(oldest)) {
            if (running_.front().second.use_count() == 1) batch = running_.front().second;
            running_.pop_front();
            continue;
        }
        if (running_.size() < most_running) break;
        lock.unlock();
        wait(oldest);
        lock.lock();
    }
    if (!batch) batch = std::make_shared<Batch>(context_, host_memory_);
    batch->begin();
    batch->held.clear();
    return batch;
}

std::uint64_t Timeline::submit(BatchPointer batch) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t place = submitted_ + 1;
    const VkCommandBuffer commands = batch->commands();
    const VkSemaphore semaphore = reached_.get();
    const VkTimelineSemaphoreSubmitInfo value{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                              .signalSemaphoreValueCount = 1,
                                              .pSignalSemaphoreValues = &place};
    const VkSubmitInfo submission{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                  .pNext = &value,
                                  .commandBufferCount = 1,
                                  .pCommandBuffers = &commands,
                                  .signalSemaphoreCount = 1,
                                  .pSignalSemaphores = &semaphore};
    // A batch that is submitted again has run, so its earlier entry need not keep it.
    std::erase_if(running_, [&](const auto& entry) { return entry.second == batch; });
    context_.check(context_.vk.QueueSubmit(queue_, 1, &submission, VK_NULL_HANDLE), "vkQueueSubmit");
    for (Buffer* buffer : batch->buffers) buffer->last_use = place;
    batch->done_at = submitted_ = place;
    running_.emplace_back(place, std::move(batch));
    return place;
}

bool Timeline::has_reached(std::uint64_t place) const {
    std::uint64_t reached = 0;
    context_.check(context_.vk.GetSemaphoreCounterValue(context_.device(), reached_.get(), &reached),
                   "vkGetSemaphoreCounterValue");
    check_loops();
    return reached >= place;
}

void Timeline::wait(std::uint64_t place) const {
    const VkSemaphore semaphore = reached_.get();
    const VkSemaphoreWaitInfo until{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    .semaphoreCount = 1,
                                    .pSemaphores = &semaphore,
                                    .pValues = &place};
    // After any failure here, nobody can tell when the card has finished with its memory.
    if (const VkResult result = context_.vk.WaitSemaphores(context_.device(), &until, UINT64_MAX); result != VK_SUCCESS)
        fail(ErrorCode::device_lost, "{} is lost: vkWaitSemaphores failed with {}", context_.info.key,
             result_text(result));
    check_loops();
}

// Which result is wrong is not known, so none may be used.
void Timeline::check_loops() const {
    if (*static_cast<const volatile std::byte*>(loops_were_cut_->mapped) == std::byte{0}) return;
    fail(ErrorCode::device_lost, "{} is lost: it cut a kernel's loops short after 65,535 rounds", context_.info.key);
}

void Timeline::encode(std::span<const hal::Command> commands, std::span<const std::vector<int>> predecessors,
                      FunctionRef<void(BatchPointer)> emit) {
    const double most_flops = context_.description.is_integrated() ? most_flops_integrated : most_flops_discrete;
    const double most_groups =
        std::min<double>(context_.description.properties.limits.maxComputeWorkGroupCount[0], INT32_MAX);
    BatchPointer batch;
    double flops = 0;
    int unordered_from = 0;  // the commands since the last barrier
    const auto finish = [&] {
        if (!batch) return;
        batch->end();
        emit(std::exchange(batch, nullptr));
    };
    for (int number = 0; number < std::ssize(commands); ++number) {
        const hal::Command& command = commands[number];
        const auto is_unordered = [&](int earlier) { return earlier >= unordered_from; };
        if (batch && (predecessors.empty() || std::ranges::any_of(predecessors[number], is_unordered))) {
            batch->barrier();
            unordered_from = number;
        }
        const auto groups = static_cast<std::uint32_t>(static_cast<const hal::Launch&>(*command.kernel).groups);
        const double flops_a_group = flops_of(command) / groups;
        const auto at_once = static_cast<std::uint32_t>(std::clamp(most_flops / flops_a_group, 1.0, most_groups));
        for (std::uint32_t first = 0; first < groups; first += at_once) {
            const std::uint32_t count = std::min(at_once, groups - first);
            if (!batch || !batch->has_room_for_a_launch() || flops + count * flops_a_group > most_flops) {
                finish();
                batch = new_batch();
                flops = 0;
                unordered_from = number;
            }
            batch->dispatch(command, {loops_were_cut_->address, first, groups}, count);
            flops += count * flops_a_group;
        }
    }
    finish();
}

}  // namespace muster::vulkan
