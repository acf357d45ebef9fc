#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "muster/pool_options.hpp"

namespace muster::runtime {
class Device;
}

namespace muster::pool {

struct PhysicalDevice {
    ExternalDevice callbacks;
    runtime::Device* own = nullptr;  ///< null for an external one
    std::string family;
    std::optional<int> index;

    const std::string& key() const { return callbacks.key; }
    bool is_accelerator() const { return family != "cpu"; }
};

/// A queue with its workers: a physical device's own, or an alias's.
struct LanePlan {
    std::string key;
    std::string alias;  ///< empty for a device's own
    int device = 0;
    int workers = 1;
    const WarmupTask* warmup = nullptr;
    std::vector<int> cores;  ///< of its first workers; the others are not pinned
};

/// What a pool's options come to, and what names mean in it. It never changes. Lane i is device i's own; aliases
/// follow.
class Roster {
public:
    /// Throws for options that make no sense. `cores` are those that workers may be pinned to.
    Roster(const PoolOptions& options, const std::vector<int>& cores);
    Roster(const Roster&) = delete;
    Roster& operator=(const Roster&) = delete;

    const std::vector<PhysicalDevice>& devices() const { return devices_; }
    const std::vector<LanePlan>& lanes() const { return lanes_; }

    int lane_of(std::string_view target) const;

    // Both ascending, each once.
    std::vector<int> lanes_in(std::string_view scope) const;
    std::vector<int> devices_in(std::string_view scope) const;

private:
    void add_device(ExternalDevice callbacks, runtime::Device* own);
    void add_workers(const std::map<std::string, int>& counts);
    void add_alias(const std::string& key, int workers);
    void add_warmups(const std::map<std::string, WarmupTask>& warmups);
    void assign_cores(const PoolOptions& options, const std::vector<int>& cores);

    std::optional<int> find(std::string_view key) const;
    int lane_by_index(std::string_view index) const;
    std::vector<int> lanes_named(std::string_view name, bool with_aliases) const;
    std::string keys_of(const std::vector<int>& lanes) const;

    std::vector<PhysicalDevice> devices_;
    std::vector<LanePlan> lanes_;
    std::map<std::string, WarmupTask> warmups_;  // by lower-case name
};

}  // namespace muster::pool
