#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "runtime/registry.hpp"

namespace muster::testing {

/// The first and the last device of the driver that MUSTER_TEST_DRIVER names; of the CPU's if it names none.
class DriverUnderTest : public ::testing::Test {
protected:
    static std::string family() {
        const char* name = std::getenv("MUSTER_TEST_DRIVER");
        return name != nullptr ? name : "cpu";
    }

    static runtime::Device& first() { return runtime::registry().find(family() == "cpu" ? "cpu" : family() + ":0"); }

    static runtime::Device& last() {
        runtime::Device* found = &first();
        if (found->is_host()) return *found;
        for (const auto& device : runtime::registry().devices()) {
            if (&device->driver() == &found->driver()) found = &*device;
        }
        return *found;
    }
};

}  // namespace muster::testing
