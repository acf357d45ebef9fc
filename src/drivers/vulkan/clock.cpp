#include "drivers/vulkan/clock.hpp"

#include <cmath>

#include "base/error.hpp"

namespace muster::vulkan {

std::shared_ptr<const Clock::Query> Clock::take_query() {
    if (context_.description.timestamp_bits == 0) return nullptr;
    std::unique_lock lock(mutex_);
    if (unused_.empty()) {
        const VkQueryPoolCreateInfo pool{
            .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 256};
        pools_.push_back(MUSTER_VULKAN_CREATE(context_, QueryPool, pool));
        unused_.reserve(pools_.size() * pool.queryCount);  // so that giving one back cannot fail
        for (std::uint32_t i = 0; i < pool.queryCount; ++i) unused_.push_back({pools_.back().get(), i});
    }
    const Query query = unused_.back();
    unused_.pop_back();
    lock.unlock();
    return {new Query(query), [this](const Query* done) {
                const std::scoped_lock returning(mutex_);
                unused_.push_back(*done);
                delete done;
            }};
}

std::shared_ptr<Clock::Event> Clock::record(Timeline& timeline) {
    BatchPointer batch = timeline.new_batch();
    const std::shared_ptr<const Query> query = take_query();
    if (query) {
        context_.vk.CmdResetQueryPool(batch->commands(), query->pool, query->number, 1);
        context_.vk.CmdWriteTimestamp(batch->commands(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query->pool,
                                      query->number);
        batch->held.push_back(query);
    }
    batch->end();
    return std::make_shared<Event>(context_, timeline, timeline.submit(std::move(batch)), query);
}

std::uint64_t Clock::Event::ticks() const {
    if (!query_) fail(ErrorCode::unsupported, "{} has no clock to time its work by", context_.info.key);
    std::uint64_t ticks = 0;
    context_.check(
        context_.vk.GetQueryPoolResults(context_.device(), query_->pool, query_->number, 1, sizeof ticks, &ticks,
                                        sizeof ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
    return ticks;
}

std::chrono::nanoseconds Clock::Event::elapsed_since(const hal::Event& earlier) const {
    const std::uint64_t difference = ticks() - static_cast<const Event&>(earlier).ticks();
    // A clock of fewer bits wraps.
    const std::uint32_t spare = 64 - context_.description.timestamp_bits;
    const auto elapsed = static_cast<double>(static_cast<std::int64_t>(difference << spare) >> spare);
    return std::chrono::nanoseconds(std::llround(elapsed * context_.description.properties.limits.timestampPeriod));
}

}  // namespace muster::vulkan
