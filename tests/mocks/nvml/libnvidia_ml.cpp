// NVIDIA's management library, for the cards in MOCK_NVML: each ended by ';', as key=value pairs joined by commas.
//
//   uuid (with its GPU- or MIG-), pci      how it is found
//   total, free, utilization, temperature, milliwatts, milliwatt_limit, clock      unsupported if left out
//   error                                  what every call on it returns
//
// MOCK_NVML_INIT is what starting it returns. Each start and each card found is counted in MOCK_LOG.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default"))) int

namespace {

constexpr int success = 0, uninitialized = 1, invalid_argument = 2, not_supported = 3, not_found = 6, too_small = 7;

using Card = std::map<std::string, std::string>;

std::atomic<bool> is_started = false;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

void count(const std::string& name) {
    if (std::FILE* log = std::fopen(variable("MOCK_LOG").c_str(), "a")) {
        std::fprintf(log, "%s 1\n", name.c_str());
        std::fclose(log);
    }
}

const std::vector<Card>& cards() {
    static const std::vector<Card> all = [] {
        std::vector<Card> parsed;
        std::istringstream list(variable("MOCK_NVML"));
        for (std::string text; std::getline(list, text, ';');) {
            Card& card = parsed.emplace_back();
            std::istringstream pairs(text);
            for (std::string key; std::getline(pairs, key, '=');) std::getline(pairs, card[key], ',');
        }
        return parsed;
    }();
    return all;
}

int find(const char* key, const char* value, const Card** out) {
    if (!is_started) return uninitialized;
    for (const Card& card : cards()) {
        if (!card.contains(key) || card.at(key) != value) continue;
        count("nvml_found:" + card.at("uuid"));
        *out = &card;
        return success;
    }
    return not_found;
}

template <class Number>
int read(const Card* card, const char* key, Number* out) {
    if (card->contains("error")) return std::stoi(card->at("error"));
    if (!card->contains(key)) return not_supported;
    *out = static_cast<Number>(std::stoull(card->at(key)));
    return success;
}

}  // namespace

EXPORT nvmlInit_v2() {
    count("nvml_init");
    const int result = std::atoi(variable("MOCK_NVML_INIT").c_str());
    is_started = result == success;
    return result;
}

EXPORT nvmlDeviceGetHandleByPciBusId_v2(const char* address, const Card** out) { return find("pci", address, out); }
EXPORT nvmlDeviceGetHandleByUUID(const char* uuid, const Card** out) { return find("uuid", uuid, out); }

EXPORT nvmlDeviceGetUUID(const Card* card, char* text, unsigned capacity) {
    if (card->contains("error")) return std::stoi(card->at("error"));
    const std::string& uuid = card->at("uuid");
    if (uuid.size() >= capacity) return too_small;
    std::memcpy(text, uuid.c_str(), uuid.size() + 1);
    return success;
}

EXPORT nvmlDeviceGetMemoryInfo(const Card* card, unsigned long long* total_free_used) {
    if (const int result = read(card, "total", &total_free_used[0])) return result;
    if (const int result = read(card, "free", &total_free_used[1])) return result;
    total_free_used[2] = total_free_used[0] - total_free_used[1];
    return success;
}

EXPORT nvmlDeviceGetUtilizationRates(const Card* card, unsigned* gpu_and_memory) {
    gpu_and_memory[1] = 99;
    return read(card, "utilization", &gpu_and_memory[0]);
}

#ifndef WITHOUT_TEMPERATURE
EXPORT nvmlDeviceGetTemperature(const Card* card, int sensor, unsigned* out) {
    return sensor == 0 ? read(card, "temperature", out) : invalid_argument;
}
#endif

EXPORT nvmlDeviceGetPowerUsage(const Card* card, unsigned* out) { return read(card, "milliwatts", out); }
EXPORT nvmlDeviceGetEnforcedPowerLimit(const Card* card, unsigned* out) { return read(card, "milliwatt_limit", out); }

EXPORT nvmlDeviceGetMaxClockInfo(const Card* card, int clock, unsigned* out) {
    return clock == 1 ? read(card, "clock", out) : invalid_argument;
}
