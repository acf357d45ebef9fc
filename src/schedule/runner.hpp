#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/lru_cache.hpp"
#include "schedule/replicas.hpp"

namespace muster {
struct RunReport;
}

namespace muster::schedule {

/// Runs a function on a list of devices: on the one that is soonest, or in chunks on several. With only the host it is
/// no more than an Executable until memory runs out. Safe to call from any thread.
class Runner {
public:
    /// `is_named` is false for "auto", whose first device is the host. The calibrations must outlive it.
    Runner(const std::shared_ptr<const ir::Function>& function, const std::vector<runtime::Device*>& devices,
           bool is_named, const op::PlanOptions& options, Calibrations& calibrations);

    const ir::Function& function() { return replicas_.replica(0).executable().function(); }

    /// That of the device at this position in the list.
    exec::Executable& executable(size_t device) { return replicas_.replica(device).executable(); }

    /// Why a model that fixes its batch size cannot take these rows; empty if it can. Ask before running or warming
    /// them.
    std::string obstacle(std::vector<op::Type> inputs, const Rows& rows);

    /// Inputs may be on any device; outputs are contiguous. It adds the devices, notes and remarks to
    /// the report.
    Tensors run(const Tensors& inputs, const std::optional<Rows>& rows, RunReport& report,
                const Delivery& delivery = {});

    /// Prepares the devices that such runs will go to.
    void warm(const std::vector<op::Type>& inputs, const std::optional<Rows>& rows);

private:
    bool is_plain(const std::optional<Rows>& rows) const;
    std::shared_ptr<const Analysis> analyse(std::vector<op::Type> inputs, const std::optional<Rows>& rows);
    std::optional<Tensors> try_on_the_host(const Tensors& inputs, const std::optional<Rows>& rows, RunReport& report,
                                           const Delivery& delivery);

    Replicas replicas_;
    bool has_only_the_host_;
    std::atomic<bool> host_has_run_out_ = false;
    LruCache<Analysis> analyses_;
};

}  // namespace muster::schedule
