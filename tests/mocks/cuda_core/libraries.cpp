#include "mocks/cuda_core/libraries.hpp"

namespace mock {

int mockServe(const char* name, const std::function<void(Card&)>& work) {
    return serve(name, [&] { work(current()); });
}

void mockEnqueue(Stream* handle, const char* name, std::vector<Bytes> touched, std::function<void()> compute,
                 double flops) {
    Stream& stream = stream_of(handle);
    Card& card = *stream.card;
    const auto run = [&card, touched = std::move(touched), compute = std::move(compute)] {
        lock();
        for (const auto& [address, bytes] : touched) {
            if (!can_reach(card, address, bytes)) violate(card, illegal_address, "a library's kernel is out of bounds");
        }
        const bool is_sound = card.lost_by == 0;
        unlock();
        if (is_sound) compute();
    };
    enqueue(stream, computation(card, name, run, flops));
}

}  // namespace mock
