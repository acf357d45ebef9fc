#pragma once

#include "drivers/vulkan/timeline.hpp"

namespace muster::vulkan {

/// Makes events, each with a timestamp where the device has a clock. Safe to call from any thread.
class Clock {
public:
    explicit Clock(const Context& context) : context_(context) {}

    class Event;
    std::shared_ptr<Event> record(Timeline& timeline);

private:
    struct Query {
        VkQueryPool pool;
        std::uint32_t number;
    };

    std::shared_ptr<const Query> take_query();

    const Context& context_;
    std::mutex mutex_;
    std::vector<Owned<VkQueryPool>> pools_;
    std::vector<Query> unused_;
};

class Clock::Event final : public hal::Event {
public:
    Event(const Context& context, const Timeline& on, std::uint64_t at, std::shared_ptr<const Query> query)
        : timeline(on), place(at), context_(context), query_(std::move(query)) {}

    bool is_reached() const override { return timeline.has_reached(place); }
    void wait() const override { timeline.wait(place); }
    std::chrono::nanoseconds elapsed_since(const hal::Event& earlier) const override;

    const Timeline& timeline;
    const std::uint64_t place;

private:
    std::uint64_t ticks() const;

    const Context& context_;
    std::shared_ptr<const Query> query_;
};

}  // namespace muster::vulkan
