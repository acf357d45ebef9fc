#pragma once

#include <string>

#include "sys/shared_library.hpp"

namespace muster::cuda_like {

/// Every function of every library here returns one, and 0 means success.
using Result = int;

/// A function of a vendor's library, found at run time.
template <class... Parameters>
struct Call {
    explicit operator bool() const { return pointer != nullptr; }
    Result operator()(Parameters... arguments) const { return pointer(arguments...); }

    Result (*pointer)(Parameters...) = nullptr;
    const char* name = "";
};

/// Visits a symbol table and binds its calls. The tests visit the same tables to compare them with vendors' headers.
class Binder {
public:
    explicit Binder(const SharedLibrary& library) : library_(library) {}

    template <class... Parameters>
    void required(Call<Parameters...>& call, const char* name) {
        optional(call, name);
        if (!call && missing_.empty()) missing_ = name;
    }

    /// Of several names for one call, the first that exists is taken.
    template <class... Parameters>
    void optional(Call<Parameters...>& call, const char* name) {
        if (!call && library_.bind(call.pointer, name)) call.name = name;
    }

    /// The first required symbol that the library lacks, if any.
    const std::string& missing() const { return missing_; }

private:
    const SharedLibrary& library_;
    std::string missing_;
};

}  // namespace muster::cuda_like
