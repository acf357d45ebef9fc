#pragma once

namespace muster {

/// While one exists, Ctrl-C, SIGTERM and SIGHUP wait, so that temporary files can be removed before they end the
/// process. For programs, not libraries: signals belong to the whole process, which may have only one at a time.
class DeferredInterrupts {
public:
    DeferredInterrupts();
    DeferredInterrupts(const DeferredInterrupts&) = delete;
    DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;

    /// Delivers the signal that is waiting, if any.
    ~DeferredInterrupts();

    static bool is_waiting();

    /// Throws ErrorCode::cancelled if a signal is waiting.
    static void check();
};

}  // namespace muster
