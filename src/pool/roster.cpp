#include "pool/roster.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "pool/own_device.hpp"
#include "runtime/registry.hpp"

namespace muster::pool {
namespace {

// More than any machine can use; it keeps a mistyped count from exhausting the system's threads.
constexpr int most_workers = 4096;

bool is_number(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](unsigned char c) { return std::isdigit(c) != 0; });
}

bool is_name(std::string_view text) {
    const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
    return !text.empty() && text != "all" && text[0] != '-' && !is_number(text) && std::ranges::all_of(text, fits);
}

/// What stands before and after the first colon.
std::pair<std::string, std::optional<std::string>> cut(const std::string& key) {
    const size_t colon = key.find(':');
    if (colon == std::string::npos) return {key, std::nullopt};
    return {key.substr(0, colon), key.substr(colon + 1)};
}

void sort_and_deduplicate(std::vector<int>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

Roster::Roster(const PoolOptions& options, const std::vector<int>& cores) {
    if (options.devices.empty()) {
        for (runtime::Device* device : runtime::registry().devices()) add_device(callbacks_of(*device), device);
    }
    for (const auto& entry : options.devices) {
        if (const auto* external = std::get_if<ExternalDevice>(&entry)) {
            add_device(*external, nullptr);
            continue;
        }
        for (runtime::Device* device : runtime::registry().select(std::get<std::string>(entry))) {
            add_device(callbacks_of(*device), device);
        }
    }
    add_workers(options.workers);
    add_warmups(options.warmups);
    assign_cores(options, cores);
}

void Roster::add_device(ExternalDevice callbacks, runtime::Device* own) {
    const auto [family, index] = cut(callbacks.key);
    require(is_name(family) && (!index || (is_number(*index) && index->size() <= 9)),
            "'{}' cannot be a device's key: give a family and perhaps an index, such as 'npu:0'", callbacks.key);
    if (find(callbacks.key)) return;
    lanes_.push_back({.key = callbacks.key, .device = static_cast<int>(devices_.size())});
    devices_.push_back({std::move(callbacks), own, family, index ? std::optional(std::stoi(*index)) : std::nullopt});
}

void Roster::add_workers(const std::map<std::string, int>& counts) {
    for (LanePlan& lane : lanes_) {
        auto count = counts.find(lane.key);
        if (count == counts.end()) count = counts.find(devices_[lane.device].family + ":per");
        if (count != counts.end()) lane.workers = std::max(count->second, 1);
        require(lane.workers <= most_workers, "{} cannot have {} workers: the limit is {}", lane.key, lane.workers,
                most_workers);
    }
    for (const auto& [key, count] : counts) {
        const auto tail = cut(key).second;
        if (tail && *tail != "per" && !is_number(*tail)) add_alias(key, count);
    }
}

void Roster::add_alias(const std::string& key, int workers) {
    const std::string name = cut(key).first;
    const std::string parent_key = *cut(key).second;
    require(is_name(name), "the alias '{}' cannot be named '{}'", key, name);
    require(std::ranges::count(devices_, name, &PhysicalDevice::family) == 0,
            "the alias '{}' cannot be named '{}', which is a family of devices", key, name);
    require(parent_key != "cuda" && parent_key != "xpu" && parent_key != "npu",
            "the alias '{0}' needs an indexed parent, such as '{0}:0'", key);
    const std::optional<int> parent = find(parent_key);
    require(parent && lanes_[*parent].alias.empty(),
            "the alias '{}' has the unknown parent '{}': it must be a physical device of the pool", key, parent_key);
    require(workers >= 1 && workers <= lanes_[*parent].workers,
            "the alias '{}' needs at least 1 worker and at most its parent's {}, not {}", key, lanes_[*parent].workers,
            workers);
    lanes_.push_back({.key = key, .alias = name, .device = *parent, .workers = workers});
}

void Roster::add_warmups(const std::map<std::string, WarmupTask>& warmups) {
    for (const auto& [name, warmup] : warmups) {
        require(warmup.fn != nullptr, "the warm-up '{}' has no function", name);
        require(warmup.scope <= WarmupScope::thread_and_device, "the warm-up '{}' has no valid scope", name);
        require(warmups_.emplace(lower_case(name), warmup).second, "there are two warm-ups named '{}'", name);
    }
    for (LanePlan& lane : lanes_) {
        const std::string& family = devices_[lane.device].family;
        auto found = warmups_.find(lower_case(family));
        if (found == warmups_.end() && !lane.alias.empty()) found = warmups_.find(lower_case(lane.alias));
        if (found == warmups_.end()) found = warmups_.find("default");
        if (found != warmups_.end()) lane.warmup = &found->second;
    }
}

void Roster::assign_cores(const PoolOptions& options, const std::vector<int>& cores) {
    std::vector<LanePlan*> pinned;
    for (LanePlan& lane : lanes_) {
        const bool wanted =
            devices_[lane.device].is_accelerator() ? options.pin_accelerator_workers : options.pin_cpu_workers;
        if (wanted && lane.alias.empty()) pinned.push_back(&lane);
    }
    const auto rank = [&](const LanePlan* lane) {
        const PhysicalDevice& device = devices_[lane->device];
        return std::tuple(!device.is_accelerator(), device.family == "mps", device.family, device.index);
    };
    std::sort(pinned.begin(), pinned.end(), [&](auto* a, auto* b) { return rank(a) < rank(b); });

    size_t workers = 0;
    for (LanePlan* lane : pinned) {
        for (int number = 0; number < lane->workers; ++number, ++workers) {
            if (workers < cores.size()) lane->cores.push_back(cores[workers]);
        }
    }
    if (workers <= cores.size()) return;
    log(LogLevel::warning, fmt::format("cannot pin {} workers to {} cores: {} stay unpinned", workers, cores.size(),
                                       workers - cores.size()));
}

std::optional<int> Roster::find(std::string_view key) const {
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
        if (lanes_[lane].key == key) return static_cast<int>(lane);
    }
    return std::nullopt;
}

int Roster::lane_by_index(std::string_view index) const {
    const auto first = std::ranges::find_if(devices_, &PhysicalDevice::is_accelerator);
    if (first == devices_.end()) return 0;
    if (!first->index && index == "0") return static_cast<int>(first - devices_.begin());
    return lane_of(fmt::format("{}:{}", first->family, index));
}

std::vector<int> Roster::lanes_named(std::string_view name, bool with_aliases) const {
    std::vector<int> found;
    for (size_t i = 0; i < lanes_.size(); ++i) {
        const LanePlan& lane = lanes_[i];
        const bool in_family = devices_[lane.device].family == name && (with_aliases || lane.alias.empty());
        if (name == "all" || in_family || (!name.empty() && lane.alias == name)) found.push_back(static_cast<int>(i));
    }
    return found;
}

std::string Roster::keys_of(const std::vector<int>& lanes) const {
    std::string text;
    for (const int lane : lanes) text += (text.empty() ? "" : ", ") + lanes_[lane].key;
    return text;
}

int Roster::lane_of(std::string_view target) const {
    if (const auto lane = find(target)) return *lane;
    if (is_number(target)) return lane_by_index(target);
    const std::vector<int> matches = lanes_named(target, false);
    require(target != "all", "'all' is a scope, not one device: choose among {}", keys_of(matches));
    if (matches.size() == 1) return matches[0];
    require(matches.empty(), "'{}' is ambiguous: choose among {}", target, keys_of(matches));
    fail(ErrorCode::invalid_argument, "'{}' is not in the pool, which has {}", target,
         keys_of(lanes_named("all", true)));
}

std::vector<int> Roster::lanes_in(std::string_view scope) const {
    std::vector<int> lanes;
    if (scope.empty()) return lanes;
    for (const std::string_view part : split(scope, ',')) {
        const std::vector<int> matches = lanes_named(trimmed(part), true);
        lanes.insert(lanes.end(), matches.begin(), matches.end());
        if (matches.empty()) lanes.push_back(lane_of(trimmed(part)));
    }
    sort_and_deduplicate(lanes);
    return lanes;
}

std::vector<int> Roster::devices_in(std::string_view scope) const {
    std::vector<int> devices;
    for (const int lane : lanes_in(scope)) devices.push_back(lanes_[lane].device);
    sort_and_deduplicate(devices);
    return devices;
}

}  // namespace muster::pool
