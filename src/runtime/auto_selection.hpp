#pragma once

#include "runtime/registry.hpp"

namespace muster::runtime {

/// The devices of "auto", with a note or a remark on each driver and device that is left out.
Selection choose_automatically(const Registry& registry);

}  // namespace muster::runtime
