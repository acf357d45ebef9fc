#pragma once

// What a mock driver gives the mock of its vendor's BLAS, as the real ones have private tables.

#include "mocks/cuda_core/streams.hpp"

namespace mock {

/// Runs a library's call as one of the driver's, in the current context, and returns the driver's code.
MOCK_API int mockServe(const char* name, const std::function<void(Card&)>& work);

struct Bytes {
    const void* address;
    size_t count;
};

/// Queues a library's kernel, from within mockServe.
MOCK_API void mockEnqueue(Stream* stream, const char* name, std::vector<Bytes> touched, std::function<void()> compute,
                          double flops = 0);

}  // namespace mock
