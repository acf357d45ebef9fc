#pragma once

// A device that runs nothing, and tells what it was asked to run.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gpu/devices.hpp"
#include "selftest/case_runner.hpp"

namespace muster::testing {

struct Launched {
    std::string entry;  ///< "library" for a vendor's GEMM, which has nothing else
    std::string source;
    int64_t groups = 0;
    int group_size = 0;
    size_t bindings = 0;
    std::string parameters;
    std::string operands;  ///< where each binding points, and a hash of each upload since the launch before
};

class Recorder {
public:
    /// `function_limit` is what each of its functions gives as its largest group.
    explicit Recorder(const Card& card, int function_limit = 1024);

    runtime::Device& device() const;

    /// What has been launched since the last call.
    std::vector<Launched> take() const;

    /// What the library was last asked for.
    std::optional<hal::Gemm> last_product() const;

private:
    class Driver;
    Driver* driver_;
};

enum class Way : std::uint8_t { eager, strided, replayed };
inline constexpr Way all_ways[]{Way::eager, Way::strided, Way::replayed};

selftest::CaseRunner::Mismatch run_case(const selftest::CaseRunner& runner, Way way, runtime::Device& device);

}  // namespace muster::testing
