#pragma once

// What the three files that bind the pool share. muster/_pool.py builds the public classes on them.

#include <functional>
#include <utility>

#include "bindings.hpp"
#include "muster/pool.hpp"

namespace muster::python {

struct NativePool {
    explicit NativePool(PoolOptions options) : pool(std::move(options)) {}

    /// Python may collect it anywhere, so it must not wait.
    ~NativePool() { pool.detach(); }

    DevicePool pool;
};

void bind_pool_tasks(nb::module_& module, nb::class_<NativePool>& pool);

/// From the dict that muster/_pool.py gathers the constructor's arguments in.
PoolOptions as_pool_options(nb::handle settings);

/// Empty for None.
std::function<void()> as_callback(nb::handle callable);

}  // namespace muster::python
