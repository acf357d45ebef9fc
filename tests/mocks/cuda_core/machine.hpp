#pragma once

// The cards that the CUDA and HIP mocks pretend to have. One lock guards everything, and each exported call holds
// it.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "mocks/cuda_core/exports.hpp"

namespace mock {

enum Code : int {
    invalid_value = 1,
    out_of_memory = 2,
    not_initialized = 3,
    no_device = 100,
    invalid_device = 101,
    invalid_image = 200,
    invalid_context = 201,
    no_binary = 209,
    invalid_handle = 400,
    illegal_state = 401,
    not_found = 500,
    not_ready = 600,
    illegal_address = 700,
    out_of_resources = 701,
    peer_already_enabled = 704,
    launch_failed = 719,
    capture_unsupported = 900,
    capture_invalidated = 901,
    capture_wrong_thread = 908,
};

/// What a call returns, thrown.
struct Failure {
    int code;
};

inline void need(bool condition, int code) {
    if (!condition) throw Failure{code};
}

/// A card, and its primary context: a context's handle points to one.
struct Card {
    std::string text(const char* key) const { return settings.at(key); }
    double number(const char* key) const { return std::strtod(settings.at(key).c_str(), nullptr); }

    std::map<std::string, std::string> settings;
    int ordinal = 0;
    int physical = 0;
    int retained = 0;
    int lost_by = 0;
    long launches = 0;
    size_t used_bytes = 0;
    std::vector<const Card*> peers;
};

/// What differs between the two libraries, each of which defines `flavour`.
struct Flavour {
    const char* devices_variable;
    const char* mask_variable;
    const char* architecture;
    bool has_contexts;
};
extern const Flavour flavour;

void lock();
void unlock();

/// Gives up the lock until `is_ready`, which is asked again after each `announce`.
void wait_until(const std::function<bool()>& is_ready);
void announce();

long& counter(const std::string& name);

/// For a misuse that a real driver would not report. The card is lost.
void violate(Card& card, int code, const std::string& what);

void initialize(unsigned flags);
std::vector<Card>& cards();
Card& card_at(int ordinal);

extern thread_local Card* current_card;
extern thread_local int last_error;

/// Fails if the thread has no context, or it is lost.
Card& current();

void retain(Card& card);
void release(Card& card);

/// Something that a caller has been given, and must give back.
struct Object {
    const char* kind;  ///< "streams" and so on, as they are counted
    Card* card;
    std::shared_ptr<void> owner;
    size_t bytes = 0;
};
std::map<const void*, Object>& objects();

template <class T>
T* adopt(const char* kind, Card* card, std::shared_ptr<T> object, size_t bytes = 0) {
    objects()[object.get()] = {kind, card, object, bytes};
    return object.get();
}

/// Fails unless the handle is of a live object of that kind.
Object& object_of(const void* handle, const char* kind);

template <class T>
std::shared_ptr<T> shared(T* handle, const char* kind) {
    return std::static_pointer_cast<T>(object_of(handle, kind).owner);
}

/// Runs an exported call: takes the lock, counts it, and injects the failures that were asked for.
int serve(const char* name, const std::function<void()>& work);

template <class... Parameters>
struct Served {
    template <const char* Name, void (*Function)(Parameters...)>
    static int call(Parameters... arguments) {
        return serve(Name, [&] { Function(arguments...); });
    }
};

template <class... Parameters>
Served<Parameters...> served(void (*)(Parameters...));

// Calls that both APIs have alike.
void device_count(int* count);
void device_name(char* name, int capacity, int ordinal);
void device_pci_address(char* address, int capacity, int ordinal);
void device_memory(size_t* bytes, int ordinal);
void context_state(int ordinal, unsigned* flags, int* is_active);

}  // namespace mock

/// Exports a function that returns nothing and throws Failure as one that returns a code.
#define MOCK_CALL(name, function)                   \
    static constexpr char name_of_##name[] = #name; \
    MOCK_EXPORT(name, &decltype(mock::served(function))::call<name_of_##name, function>)
