#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdlib>
#include <map>
#include <string>
#include <type_traits>

#include "drivers/cuda_like/call.hpp"

/// Ends a test that needs something which is not installed.
#define LACKS(what)                                                                                \
    do {                                                                                           \
        if (std::getenv("MUSTER_REQUIRE_TOOLKITS") != nullptr) FAIL() << what " is not installed"; \
        GTEST_SKIP() << what " is not installed";                                                  \
    } while (false)

/// A row of `Signatures`.
#define DECLARED(function) {#function, muster::testing::passed_as<decltype(&function)>()}

#define EXPECT_SAME_FIELD(Ours, our_field, Theirs, their_field)          \
    EXPECT_EQ(offsetof(Ours, our_field), offsetof(Theirs, their_field)); \
    EXPECT_EQ(sizeof(Ours::our_field), sizeof(Theirs::their_field))

namespace muster::testing {

template <class T>
std::string passed_as();

template <class Result, class... Parameters>
std::string signature_of(Result (*)(Parameters...)) {
    return passed_as<Result>() + " (" + (std::string() + ... + (passed_as<Parameters>() + ' ')) + ')';
}

/// What the calling convention, and a callee that writes through a pointer, see of a type: "4", "f4", "*8".
template <class T>
std::string passed_as() {
    using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_void_v<T>) {
        return "void";
    } else if constexpr (!std::is_pointer_v<T>) {
        static_assert(std::is_scalar_v<T>);
        return (std::is_floating_point_v<T> ? "f" : "") + std::to_string(sizeof(T));
    } else if constexpr (std::is_function_v<Target>) {
        return signature_of(T{});
    } else if constexpr (std::is_scalar_v<Target>) {
        return '*' + passed_as<Target>();
    } else {
        return std::to_string(sizeof(T));
    }
}

using Signatures = std::map<std::string, std::string>;

/// Visits a symbol table. An empty signature marks an optional symbol that is newer than the headers.
struct SignatureCheck {
    template <class Call>
    void required(Call& call, const char* name) {
        ASSERT_TRUE(declared.contains(name)) << name;
        EXPECT_EQ(signature_of(call.pointer), declared.at(name)) << name;
    }

    template <class Call>
    void optional(Call& call, const char* name) {
        if (!declared.contains(name) || !declared.at(name).empty()) required(call, name);
    }

    Signatures declared;
};

}  // namespace muster::testing
