#pragma once

#include "schedule/dispatch.hpp"

namespace muster::runtime {
class Device;
}

namespace muster::schedule {

/// One chunk is transferred while another computes.
inline constexpr int workers_per_device = 2;

/// Hands a turn to the workers that all models share on an accelerator. They start at its first turn.
void post_turn(runtime::Device& device, Turn turn);

}  // namespace muster::schedule
