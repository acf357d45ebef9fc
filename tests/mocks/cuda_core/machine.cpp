#include "mocks/cuda_core/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>

namespace mock {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> parts;
    for (size_t from = 0, to = 0; from < text.size(); from = to + 1) {
        to = std::min(text.find(separator, from), text.size());
        parts.push_back(text.substr(from, to - from));
    }
    return parts;
}

struct Rule {
    std::string call;
    int code;
    long remaining;  ///< until the call that fails; 0 for every call
};

std::vector<Rule> rules_of(const std::string& list, char separator) {
    std::vector<Rule> rules;
    for (const std::string& rule : split(list, separator)) {
        const std::vector<std::string> parts = split(rule, ':');
        rules.push_back({parts.at(0), std::stoi(parts.at(1)), parts.size() > 2 ? std::stol(parts[2]) : 0});
    }
    return rules;
}

struct Machine {
    std::mutex mutex;
    std::condition_variable changed;
    std::atomic<pid_t> initialized_in = 0;
    std::vector<Card> cards;
    std::map<const void*, Object> objects;
    std::map<std::string, long> counters;
    std::vector<Rule> rules = rules_of(setting("MOCK_FAIL"), ',');
};

Machine& machine() {
    static auto* const instance = new Machine;
    return *instance;
}

thread_local const char* serving = "";

void write_log(const std::string& line) {
    if (std::FILE* file = std::fopen(setting("MOCK_LOG"), "a")) {
        std::fprintf(file, "%s\n", line.c_str());
        std::fclose(file);
    }
}

std::map<std::string, long> all_counts() {
    std::map<std::string, long> counts = machine().counters;
    for (const auto& [handle, object] : objects()) ++counts[object.kind];
    for (const Card& card : machine().cards) {
        counts["contexts"] += card.retained > 0;
        counts["launches:" + std::to_string(card.physical)] = card.launches;
    }
    return counts;
}

Card make_card(const std::string& description, int physical) {
    char uuid[40], pci[24];
    std::snprintf(uuid, sizeof uuid, "%08x5eed4000800000000000cafe", 0xa0000000U + (physical << 24));
    std::snprintf(pci, sizeof pci, "0000:%02X:00.0", 0xB0 + physical);
    Card card;
    card.physical = physical;
    card.settings = {{"name", "Mock " + std::to_string(physical)},
                     {"memory", "1073741824"},
                     {"uuid", uuid},
                     {"pci", pci},
                     {"architecture", flavour.architecture},
                     {"units", "4"},
                     {"integrated", "0"},
                     {"peer", "1"},
                     {"slowdown", "0"},
                     {"launch_us", "0"},
                     {"link_gb_s", "0"},
                     {"slow_after", "0"},
                     {"slow_by", "1"},
                     {"lost_after", "0"},
                     {"gflops", "0"},
                     {"fail", ""}};
    for (const std::string& pair : split(description, ',')) {
        const size_t equals = pair.find('=');
        card.settings.at(pair.substr(0, equals)) = pair.substr(equals + 1);
    }
    std::erase(card.settings["uuid"], '-');
    return card;
}

/// An index, or "GPU-" and the start of one card's UUID. Null if it names none.
const Card* card_named(std::string word, const std::vector<Card>& all) {
    if (!word.empty() && word.find_first_not_of("0123456789") == std::string::npos) {
        return std::stoul(word) < all.size() ? &all[std::stoul(word)] : nullptr;
    }
    if (!word.starts_with("GPU-") && !word.starts_with("MIG-")) return nullptr;
    word.erase(0, 4);
    std::erase(word, '-');
    const auto matches = [&](const Card& card) { return card.text("uuid").starts_with(word); };
    return std::ranges::count_if(all, matches) == 1 ? &*std::ranges::find_if(all, matches) : nullptr;
}

std::vector<Card> visible_cards() {
    std::vector<Card> all, visible;
    for (const std::string& description :
         split(setting(flavour.devices_variable, setting("MOCK_DEVICES", ";;")), ';')) {
        all.push_back(make_card(description, static_cast<int>(all.size())));
    }
    if (std::string(setting("CUDA_DEVICE_ORDER")) == "PCI_BUS_ID") {
        std::ranges::sort(all, {}, [](const Card& card) { return card.text("pci"); });
    }
    const char* mask = setting(flavour.mask_variable, setting("CUDA_VISIBLE_DEVICES", nullptr));
    if (mask == nullptr) return all;
    for (const std::string& word : split(mask, ',')) {
        const Card* card = card_named(word, all);
        if (card == nullptr) break;
        need(std::ranges::find(visible, card->physical, &Card::physical) == visible.end(), invalid_device);
        visible.push_back(*card);
    }
    return visible;
}

void inject(int code, Card* card) {
    if (card != nullptr && code >= illegal_address && code <= launch_failed && code != out_of_resources)
        card->lost_by = code;
    throw Failure{code};
}

Card& checked(Card& card) {
    for (const Rule& rule : rules_of(card.settings["fail"], '+')) {
        if (rule.call == serving) inject(rule.code, &card);
    }
    return card;
}

}  // namespace

thread_local Card* current_card = nullptr;
thread_local int last_error = 0;

void lock() { machine().mutex.lock(); }
void unlock() { machine().mutex.unlock(); }
void announce() { machine().changed.notify_all(); }

void wait_until(const std::function<bool()>& is_ready) {
    std::unique_lock held(machine().mutex, std::adopt_lock);
    machine().changed.wait(held, is_ready);
    held.release();
}

long& counter(const std::string& name) { return machine().counters[name]; }
std::map<const void*, Object>& objects() { return machine().objects; }

void violate(Card& card, int code, const std::string& what) {
    std::fprintf(stderr, "mock: %s\n", what.c_str());
    ++counter("violations");
    card.lost_by = code;
}

void initialize(unsigned flags) {
    need(flags == 0, invalid_value);
    if (machine().initialized_in != 0) return;
    write_log("init 1");
    const std::string behaviour = setting("MOCK_INIT");
    if (behaviour == "crash") std::raise(SIGSEGV);
    while (behaviour == "hang") ::pause();
    machine().cards = visible_cards();
    need(!machine().cards.empty(), no_device);
    for (size_t i = 0; i < machine().cards.size(); ++i) machine().cards[i].ordinal = static_cast<int>(i);
    machine().initialized_in = ::getpid();
    std::atexit([] {
        if (machine().initialized_in != ::getpid()) return;
        const std::scoped_lock held(machine().mutex);
        for (const auto& [name, count] : all_counts()) {
            if (name != "contexts_created") write_log(name + ' ' + std::to_string(count));
        }
    });
}

std::vector<Card>& cards() {
    need(machine().initialized_in != 0, not_initialized);
    return machine().cards;
}

Card& card_at(int ordinal) {
    need(ordinal >= 0 && ordinal < std::ssize(cards()), invalid_device);
    return checked(cards()[ordinal]);
}

Card& current() {
    Card* card = current_card != nullptr || flavour.has_contexts ? current_card : &cards().front();
    if (!flavour.has_contexts && card->retained == 0) retain(*card);
    need(card != nullptr && card->retained > 0, invalid_context);
    need(card->lost_by == 0, card->lost_by);
    return checked(*card);
}

void retain(Card& card) {
    need(card.lost_by == 0, card.lost_by);
    if (card.retained++ > 0) return;
    ++counter("contexts_created");
    write_log("contexts_created 1");
}

void release(Card& card) {
    need(card.retained > 0, invalid_context);
    if (--card.retained > 0) return;
    card.peers.clear();
    // Nothing could be given back to a lost context. Otherwise what is left stays, to be counted as leaked.
    if (card.lost_by == 0) return;
    std::erase_if(objects(), [&](const auto& entry) { return entry.second.card == &card; });
    card.used_bytes = 0;
}

Object& object_of(const void* handle, const char* kind) {
    const auto found = objects().find(handle);
    need(found != objects().end() && std::strcmp(found->second.kind, kind) == 0, invalid_handle);
    return found->second;
}

int serve(const char* name, const std::function<void()>& work) {
    if (const pid_t owner = machine().initialized_in; owner != 0 && owner != ::getpid()) return not_initialized;
    const std::scoped_lock held(machine().mutex);
    try {
        serving = name;
        ++counter(name);
        for (Rule& rule : machine().rules) {
            if (rule.call != name || rule.remaining < 0) continue;
            const long remaining = rule.remaining;
            if (remaining > 0) rule.remaining = remaining == 1 ? -1 : remaining - 1;
            if (remaining > 1) continue;
            ++counter("injected");
            inject(rule.code, current_card != nullptr || flavour.has_contexts || machine().cards.empty()
                                  ? current_card
                                  : &cards().front());
        }
        work();
        return 0;
    } catch (const Failure& failure) {
        return last_error = failure.code;
    }
}

void device_count(int* count) { *count = static_cast<int>(cards().size()); }

void device_name(char* name, int capacity, int ordinal) {
    std::snprintf(name, capacity, "%s", card_at(ordinal).text("name").c_str());
}

void device_pci_address(char* address, int capacity, int ordinal) {
    std::snprintf(address, capacity, "%s", card_at(ordinal).text("pci").c_str());
}

void device_memory(size_t* bytes, int ordinal) { *bytes = static_cast<size_t>(card_at(ordinal).number("memory")); }

void context_state(int ordinal, unsigned* flags, int* is_active) {
    *flags = 0;
    *is_active = card_at(ordinal).retained > 0;
}

MOCK_API long mockCount(const char* name) {
    const std::scoped_lock held(machine().mutex);
    return all_counts()[name];
}

MOCK_API void mockFail(const char* rules) {
    const std::scoped_lock held(machine().mutex);
    machine().rules = rules_of(rules, ',');
}

MOCK_API void mockSet(int ordinal, const char* key, const char* value) {
    const std::scoped_lock held(machine().mutex);
    machine().cards.at(ordinal).settings.at(key) = value;
}

MOCK_API void mockRevive() {
    const std::scoped_lock held(machine().mutex);
    for (Card& card : machine().cards) card.lost_by = 0;
}

}  // namespace mock
