#pragma once

#include <stdexcept>
#include <string>

#include "muster/export.h"

namespace muster {

/// What kind of thing went wrong. The numbers never change.
enum class ErrorCode : int {
    invalid_argument = 1,    ///< a shape, type, name or value that the call cannot take
    invalid_file = 2,        ///< a file that is damaged, or is not what it was given as
    unsupported = 3,         ///< valid input that Muster does not implement
    io = 4,                  ///< the system refused to open, read or write a file
    out_of_memory = 5,       ///< the device is still usable afterwards
    device_unavailable = 6,  ///< no such device, or it cannot be used
    internal = 7,            ///< a fault in Muster itself
    device_lost = 8,         ///< the device failed, and can do no more work
    device_error = 9,        ///< a driver call failed; the device may still work
    invalid_state = 10,      ///< the call cannot be made now: after a shutdown, during a capture, or it would deadlock
    cancelled = 11,          ///< the work was cancelled, or reached its timeout
};

/// The one exception that Muster throws. Its message names the op or file, and the offending value.
class MUSTER_API Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& message);
    Error(const Error&) = default;
    Error& operator=(const Error&) = default;
    ~Error() override;

    ErrorCode code() const noexcept { return code_; }

private:
    ErrorCode code_;
};

}  // namespace muster
