#pragma once

// What the mock libcuda gives the mock for CUPTI, as the real one has private tables.

#include "mocks/cuda_core/streams.hpp"

namespace mock {

/// An executable graph has clones of its template's nodes.
struct Executable : Graph {
    std::weak_ptr<Graph> original;
    std::vector<const Node*> originals;
};

class Observer {
public:
    struct Call {
        const char* name;
        const void* parameters;
        std::uint32_t correlation;
        Card* context;
        int result = 0;
    };

    /// Around the calls on graphs and cuCtxGetCurrent, without the lock.
    virtual void called(const Call& call, bool has_returned) = 0;

    /// With the lock.
    virtual void cloned(const Node& original, const Node& clone) = 0;

    /// On the stream's thread.
    virtual void ran(const Node& node, const Stream& stream, std::uint32_t correlation, Clock::time_point start) = 0;

    /// If so, clones' numbers differ from their originals', which nothing but `cloned` then reveals.
    bool renumbers_clones = false;

protected:
    ~Observer() = default;
};

MOCK_API void mockObserve(Observer* observer);

}  // namespace mock
