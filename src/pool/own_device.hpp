#pragma once

#include "muster/pool_options.hpp"

namespace muster::runtime {
class Device;
}

namespace muster::pool {

/// One of Muster's devices as an entry of PoolOptions::devices. Nothing here opens it.
ExternalDevice callbacks_of(runtime::Device& device);

}  // namespace muster::pool
