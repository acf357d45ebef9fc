#pragma once

namespace muster {

/// 1 in the process that first asks, and one more in each child than in its parent. State that remembers the depth at
/// which it was made can tell that it has been inherited, for less than the cost of a system call.
int fork_depth();

}  // namespace muster
