#pragma once

#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "drivers/cuda_like/libraries/search.hpp"

namespace muster::cuda_like {

/// The major versions of CUDA's libraries that a driver of this version (13000 is 13.0) can run, the newest first.
std::vector<int> majors_for_driver(int version);

/// The pip requirement for one of NVIDIA's wheels, such as "cublas".
std::string wheel(const char* name, int major);

/// The one installation of CUDA's libraries that this process uses. It is where its NVRTC is.
class Stack {
public:
    /// The first call chooses: among the `preferred` major versions if it can, and otherwise among the `allowed`.
    static Stack& of_process(const Places& places, const std::vector<int>& allowed,
                             const std::vector<int>& preferred = {});

    /// 0 if no NVRTC was found. It may be one that was not allowed, if only a bare libnvrtc.so was.
    int major() const { return major_; }

    bool has_builtins() const { return has_builtins_; }

    struct Loaded {
        SharedLibrary library;
        std::string failure;  ///< if there is no library
    };

    /// Loads "cublas" or the like, after those that it needs. Throws ErrorCode::invalid_argument for an unknown name.
    Loaded load(std::string_view name);

    /// Why `load` would fail, if it would. It loads nothing that it can see in the stack's folders.
    std::string look_for(std::string_view name);

    /// The families that loading this name brings in.
    static std::vector<std::string> families_of(std::string_view name);

    std::vector<hal::LibrarySearch> searches();

    /// Those that `load` brought into the process, rather than found there.
    std::vector<std::string> own_files();

    /// An NVRTC that is installed, but is of a major version that was not allowed; or nothing.
    const std::string& too_new() const { return too_new_; }

private:
    Stack(Places places, const std::vector<int>& allowed, const std::vector<int>& preferred);

    bool adopt_loaded(const std::vector<int>& majors);
    bool choose(const std::vector<int>& majors);
    bool preload(const Folders& installation, const std::string& name);
    void settle(const std::vector<int>& allowed);
    Search& search_for(const std::string& family);
    Loaded find(std::string_view name, bool loads);

    Places places_;
    int major_ = 0;
    Folders folders_;
    bool is_preloaded_ = false;  // the system's loader does not know it, so what that finds is of another stack
    bool has_builtins_ = false;
    std::string too_new_;
    ForkSafeMutex mutex_{LockRank::allocator};
    std::vector<std::string> own_files_;
    std::list<Search> searches_;  // NVRTC's is the first
};

}  // namespace muster::cuda_like
