#include "drivers/cuda_like/libraries/stack.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "drivers/cuda_like/compiler.hpp"
#include "sys/library_files.hpp"

namespace muster::cuda_like {
namespace {

constexpr int oldest_major = 12;
constexpr int newest_major = 13;

struct Member {
    std::string_view name;
    std::array<int, 2> numbers;  ///< after ".so." in CUDA 12 and 13
    std::array<std::string_view, 2> needs{};
};

constexpr Member members[] = {
    {"nvrtc", {12, 13}},
    {"cublasLt", {12, 13}},
    {"cublas", {12, 13}, {"cublasLt"}},
    {"cudart", {12, 13}},
    {"nvJitLink", {12, 13}},
    {"cusparse", {12, 12}, {"nvJitLink"}},
    {"cusolver", {11, 12}, {"cublas", "cusparse"}},
    {"cufft", {11, 12}},
    {"curand", {10, 10}},
    {"cupti", {12, 13}},
};

const Member& member_named(std::string_view name) {
    std::string known;
    for (const Member& member : members) {
        if (member.name == name) return member;
        known += fmt::format("{}{}", known.empty() ? "" : ", ", member.name);
    }
    fail(ErrorCode::invalid_argument, "'{}' is not a CUDA library that Muster knows ({})", name, known);
}

std::string file_name(std::string_view name, int major) {
    return fmt::format("lib{}.so.{}", name, member_named(name).numbers[major > oldest_major ? 1 : 0]);
}

bool has_all_that_muster_uses(const Folders& installation, int major) {
    const auto has = [&](std::string_view name) { return !files_named(installation, file_name(name, major)).empty(); };
    const auto has_builtins = [&](const std::string& folder) {
        return !newest_entries(folder, fmt::format("libnvrtc-builtins.so.{}.", major)).empty();
    };
    return has("cublasLt") && has("cublas") && std::any_of(installation.begin(), installation.end(), has_builtins);
}

}  // namespace

std::string wheel(const char* name, int major) {
    return major > 12 ? fmt::format("'nvidia-{}=={}.*'", name, major) : fmt::format("nvidia-{}-cu12", name);
}

std::vector<int> majors_for_driver(int version) {
    std::vector<int> majors;
    for (int major = std::min(newest_major, version / 1000); major >= oldest_major; --major) majors.push_back(major);
    return majors;
}

Stack& Stack::of_process(const Places& places, const std::vector<int>& allowed, const std::vector<int>& preferred) {
    static auto* const choosing = new ForkSafeMutex(LockRank::cache);
    static Stack* chosen = nullptr;
    const std::scoped_lock lock(*choosing);
    if (chosen == nullptr) chosen = new Stack(places, allowed, preferred);
    return *chosen;
}

Stack::Stack(Places places, const std::vector<int>& allowed, const std::vector<int>& preferred)
    : places_(std::move(places)) {
    Search& nvrtc = search_for("libnvrtc");
    if (!adopt_loaded(allowed) && !choose(preferred) && !choose(allowed)) {
        nvrtc.try_open("libnvrtc.so");
        for (const int major : allowed) {
            for (const Folders& installation : cuda_installations(places_, major)) {
                preload(installation, "libnvrtc.so");
            }
        }
    }
    settle(allowed);
}

/// Another package may have loaded part of a stack, cuBLAS for instance, without its NVRTC.
bool Stack::adopt_loaded(const std::vector<int>& majors) {
    Search& nvrtc = searches_.front();
    for (const int major : majors) {
        if (nvrtc.try_loaded(file_name("nvrtc", major))) return true;
    }
    for (const char* name : {"cublas", "cublasLt", "cudart"}) {
        for (const int major : majors) {
            const SharedLibrary loaded = SharedLibrary::already_loaded(file_name(name, major));
            if (loaded && preload(installation_of(loaded.path(), major), file_name("nvrtc", major))) return true;
        }
    }
    return false;
}

bool Stack::choose(const std::vector<int>& majors) {
    const auto by_loader = [&](bool only_on_path) {
        return std::ranges::any_of(majors, [&](int major) {
            const std::string name = file_name("nvrtc", major);
            return (!only_on_path || is_on_library_path(name)) && searches_.front().try_open(name);
        });
    };
    const auto by_folder = [&](Origin origin, bool is_complete) {
        for (const int major : majors) {
            for (const Folders& installation : cuda_installations(places_, major, origin)) {
                if (has_all_that_muster_uses(installation, major) != is_complete) continue;
                if (preload(installation, file_name("nvrtc", major))) return true;
            }
        }
        return false;
    };
    // The environment's comes before the system's: a PyTorch that is imported later loads those very files, and would
    // otherwise be bound to ours, which may be of another release. An installation without cuBLAS is better than none.
    return by_loader(true) || by_folder(Origin::environment, true) || by_loader(false) ||
           by_folder(Origin::any, true) || by_folder(Origin::any, false);
}

bool Stack::preload(const Folders& installation, const std::string& name) {
    Search& nvrtc = searches_.front();
    if (nvrtc.library() || !nvrtc.try_folders(installation, name)) return false;
    folders_ = installation;
    is_preloaded_ = true;
    return true;
}

void Stack::settle(const std::vector<int>& allowed) {
    Search& nvrtc = searches_.front();
    for (const int major : majors_for_driver(newest_major * 1000)) {
        const bool is_allowed = std::find(allowed.begin(), allowed.end(), major) != allowed.end();
        for (const Folders& installation : cuda_installations(places_, major)) {
            const std::vector<std::string> files = files_named(installation, file_name("nvrtc", major));
            if (!is_allowed && too_new_.empty() && !files.empty()) too_new_ = files.front();
            if (nvrtc.library()) nvrtc.note_rivals(installation, file_name("nvrtc", major));
        }
    }
    if (!nvrtc.library()) return;

    const auto [major, minor] = nvrtc_version(nvrtc.library());
    major_ = major;
    nvrtc.record().version = fmt::format("{}.{}", major, minor);
    if (!is_preloaded_) folders_ = installation_of(nvrtc.path(), major);

    // NVRTC opens this by name when it compiles, and some builds do not look beside themselves.
    Search& builtins = search_for("libnvrtc-builtins");
    const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    has_builtins_ = builtins.try_loaded(name) || builtins.try_folders(folders_, name) || builtins.try_open(name);
}

Search& Stack::search_for(const std::string& family) {
    for (Search& search : searches_) {
        if (search.record().family == family) return search;
    }
    return searches_.emplace_back(family);
}

Stack::Loaded Stack::find(std::string_view name, bool loads) {
    const Member& member = member_named(name);
    Search& nvrtc = searches_.front();
    if (!nvrtc.library()) return {{}, nvrtc.failure("the run-time compiler, libnvrtc, was not found")};
    if (name == "nvrtc") return {nvrtc.library(), ""};

    Search& search = search_for(fmt::format("lib{}", name));
    const std::string file = file_name(name, major_);
    if (!search.try_loaded(file)) {
        for (const std::string_view needed : member.needs) {
            if (needed.empty()) continue;
            if (Loaded loaded = find(needed, loads); !loaded.failure.empty()) return loaded;
        }
        const std::vector<std::string> files = files_named(folders_, file);
        if (!loads && !files.empty() && !search.is_broken()) {
            search.record().path = files.front();
        } else {
            search.record().path.clear();
            if (!search.try_folders(folders_, file) && !is_preloaded_) search.try_open(file);
            if (search.try_folders(folders_, fmt::format("lib{}.so", name)))
                own_files_.push_back(resolved_path(search.path()));
        }
    }
    if (search.path().empty()) {
        return {{}, search.failure(fmt::format("{} is not installed with {}", file, nvrtc.path()))};
    }
    for (const Folders& installation : cuda_installations(places_, major_)) search.note_rivals(installation, file);
    return {search.library(), ""};
}

Stack::Loaded Stack::load(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    return find(name, true);
}

std::string Stack::look_for(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    return find(name, false).failure;
}

std::vector<std::string> Stack::families_of(std::string_view name) {
    std::vector<std::string> families{fmt::format("lib{}", name)};
    for (const std::string_view needed : member_named(name).needs) {
        if (needed.empty()) continue;
        for (std::string& family : families_of(needed)) families.push_back(std::move(family));
    }
    return families;
}

std::vector<std::string> Stack::own_files() {
    const std::scoped_lock lock(mutex_);
    return own_files_;
}

std::vector<hal::LibrarySearch> Stack::searches() {
    const std::scoped_lock lock(mutex_);
    std::vector<hal::LibrarySearch> records;
    for (Search& search : searches_) records.push_back(search.record());
    return records;
}

}  // namespace muster::cuda_like
