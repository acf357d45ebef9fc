#include <algorithm>

#include "mocks/cuda_core/streams.hpp"

namespace mock {
namespace {

/// Fresh memory reads as NaN. Beyond this it is left untouched, so that large cards cost the host nothing.
constexpr size_t poisoned_bytes = 1 << 20;

std::shared_ptr<void> new_memory(size_t bytes, size_t poisoned) {
    void* memory = nullptr;
    need(::posix_memalign(&memory, 256, bytes) == 0, out_of_memory);
    std::memset(memory, 0xff, std::min(bytes, poisoned));
    return {memory, std::free};
}

/// The object of this kind that holds all these bytes.
const Object* holder_of(const void* address, size_t bytes, const char* kind) {
    auto found = objects().upper_bound(address);
    if (found == objects().begin()) return nullptr;
    const auto& [start, object] = *--found;
    const bool is_within = static_cast<const char*>(address) + bytes <= static_cast<const char*>(start) + object.bytes;
    return is_within && std::strcmp(object.kind, kind) == 0 ? &object : nullptr;
}

bool is_on(const Card& card, const void* address, size_t bytes) {
    const Object* holder = holder_of(address, bytes, "allocations");
    return holder != nullptr && holder->card == &card;
}

/// Freeing waits for the card that owns the memory, as it does in both APIs.
void give_back(void* memory, const char* kind) {
    current();
    refuse_if_capturing();
    finish(*object_of(memory, kind).card);
    const Object object = object_of(memory, kind);
    objects().erase(memory);
    if (std::strcmp(kind, "allocations") == 0) object.card->used_bytes -= object.bytes;
}

void enqueue_copy(Stream& stream, void* to, const void* from, size_t bytes, bool crosses_link) {
    const double rate = crosses_link ? 1e9 * stream.card->number("link_gb_s") : 0;
    enqueue(stream, {Work::copy, [=] {
                         const auto start = Clock::now();
                         std::memcpy(to, from, bytes);
                         if (rate > 0) spend(start, static_cast<double>(bytes) / rate);
                     }});
}

/// A copy of memory that is not pinned holds up the caller until the stream has done it.
void copy_with_host(Stream& stream, void* to, const void* from, size_t bytes, const void* host) {
    enqueue_copy(stream, to, from, bytes, true);
    if (holder_of(host, bytes, "pinned") != nullptr) return;
    ++counter("pageable_copies");
    finish(stream);
}

}  // namespace

bool can_reach(const Card& card, const void* address, size_t bytes) {
    const auto has_it = [&](const Card* owner) { return is_on(*owner, address, bytes); };
    return has_it(&card) || std::ranges::any_of(card.peers, has_it) || holder_of(address, bytes, "pinned") != nullptr;
}

void allocate(void** memory, size_t bytes) {
    Card& card = current();
    refuse_if_capturing();
    need(bytes > 0, invalid_value);
    need(bytes <= static_cast<size_t>(card.number("memory")) - card.used_bytes, out_of_memory);
    *memory = adopt("allocations", &card, new_memory(bytes, poisoned_bytes), bytes);
    card.used_bytes += bytes;
}

void allocate_pinned(void** memory, size_t bytes, unsigned) {
    Card& card = current();
    refuse_if_capturing();
    *memory = adopt("pinned", &card, new_memory(bytes, 0), bytes);
}

void free_memory(void* memory) { give_back(memory, "allocations"); }
void free_pinned(void* memory) { give_back(memory, "pinned"); }

void memory_info(size_t* free, size_t* total) {
    *total = static_cast<size_t>(current().number("memory"));
    *free = *total - current().used_bytes;
}

void copy_to_device(void* to, const void* from, size_t bytes, Stream* stream) {
    need(is_on(*stream_of(stream).card, to, bytes), invalid_value);
    copy_with_host(stream_of(stream), to, from, bytes, from);
}

void copy_to_host(void* to, const void* from, size_t bytes, Stream* stream) {
    need(is_on(*stream_of(stream).card, from, bytes), invalid_value);
    copy_with_host(stream_of(stream), to, from, bytes, to);
}

void copy_on_device(void* to, const void* from, size_t bytes, Stream* stream) {
    copy_between(to, &current(), from, &current(), bytes, stream);
}

void copy_between(void* to, Card* to_card, const void* from, Card* from_card, size_t bytes, Stream* stream) {
    need(is_on(*to_card, to, bytes) && is_on(*from_card, from, bytes), invalid_value);
    enqueue_copy(stream_of(stream), to, from, bytes, to_card != from_card);
}

void fill(void* to, unsigned char value, size_t bytes, Stream* stream) {
    need(is_on(*stream_of(stream).card, to, bytes), invalid_value);
    enqueue(stream_of(stream), {Work::copy, [=] { std::memset(to, value, bytes); }});
}

void pointer_attribute(int* value, int attribute, const void* address) {
    const Object* holder = holder_of(address, 0, "allocations");
    need(attribute == 9 && holder != nullptr, invalid_value);
    *value = holder->card->ordinal;
}

void can_access_peer(int* can, int ordinal, int peer) {
    *can = ordinal != peer && card_at(ordinal).number("peer") != 0 && card_at(peer).number("peer") != 0;
}

void enable_peer(Card* peer, unsigned flags) {
    Card& card = current();
    int can = 0;
    can_access_peer(&can, card.ordinal, peer->ordinal);
    need(flags == 0 && can != 0, invalid_device);
    need(std::ranges::find(card.peers, peer) == card.peers.end(), peer_already_enabled);
    card.peers.push_back(peer);
}

}  // namespace mock
