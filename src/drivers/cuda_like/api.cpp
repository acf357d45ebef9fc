#include "drivers/cuda_like/api.hpp"

#include "base/error.hpp"

namespace muster::cuda_like {
namespace {

struct Meaning {
    Result result;
    const char* words;
    bool is_fatal = false;
};

constexpr Meaning meanings[] = {
    {1, "an invalid value"},
    {2, "out of memory"},
    {3, "not initialised"},
    {4, "the driver is shutting down", true},
    {9, "an invalid launch configuration"},
    {34, "the library is a link-only stub"},
    {35, "the driver is older than the library"},
    {36, "the call needs a newer driver"},
    {46, "the device is busy: its compute mode is exclusive or prohibited"},
    {100, "no device"},
    {101, "an invalid device"},
    {200, "an invalid kernel image"},
    {201, "an invalid context"},
    {209, "no code for this device"},
    {214, "an uncorrectable memory error", true},
    {218, "invalid kernel code"},
    {220, "an uncorrectable NVLink error", true},
    {222, "the code is from a compiler newer than the driver"},
    {226, "a contained hardware error", true},
    {304, "a call to the operating system failed"},
    {400, "an invalid handle"},
    {500, "no such name"},
    {600, "not finished yet"},
    {700, "a kernel used an illegal address", true},
    {701, "the launch needs more resources than the device has"},
    {702, "a kernel ran past the display's time limit", true},
    {709, "the context was destroyed, by a device reset perhaps", true},
    {710, "a kernel's assertion failed", true},
    {714, "a kernel's stack is corrupt", true},
    {715, "a kernel met an illegal instruction", true},
    {716, "a kernel used a misaligned address", true},
    {717, "a kernel used the wrong address space", true},
    {718, "a kernel jumped to an invalid address", true},
    {719, "a kernel failed", true},
    {721, "a kernel leaked tensor memory", true},
    {800, "not permitted"},
    {801, "not supported"},
    {802, "the system is not ready"},
    {803, "the library and the kernel module are of different versions"},
    {804, "this card does not support the forward-compatibility library"},
    {810, "the MPS server ended this client", true},
    {900, "not allowed while a stream is being captured"},
    {901, "the stream's capture was invalidated"},
    {911, "an external device failed", true},
    {999, "an unknown error"},
};

const Meaning* meaning_of(Result result) {
    for (const Meaning& meaning : meanings) {
        if (meaning.result == result) return &meaning;
    }
    return nullptr;
}

}  // namespace

std::string describe(Result result) {
    const Meaning* meaning = meaning_of(result);
    return meaning != nullptr ? fmt::format("{} (error {})", meaning->words, result) : fmt::format("error {}", result);
}

void throw_refusal(Result result, const char* call) {
    fail(ErrorCode::device_error, "{} failed: {}", call, describe(result));
}

bool is_fatal(Result result) {
    const Meaning* meaning = meaning_of(result);
    return meaning != nullptr && meaning->is_fatal;
}

}  // namespace muster::cuda_like
