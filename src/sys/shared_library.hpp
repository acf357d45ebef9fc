#pragma once

#include <string>
#include <type_traits>

namespace muster {

/// A library loaded at run time. It is never unloaded: vendors' libraries leave threads and exit handlers behind.
class SharedLibrary {
public:
    SharedLibrary() = default;

    /// A name is searched for as the system's loader does. A failure gives an empty library, whose error() says why.
    static SharedLibrary open(const std::string& name_or_path);

    /// Likewise, but a function that it needs and nobody has fails only when it is called.
    static SharedLibrary open_lazily(const std::string& name_or_path);

    /// The library of this name or path only if the process has it already.
    static SharedLibrary already_loaded(const std::string& name_or_path);

    explicit operator bool() const { return handle_ != nullptr; }
    void* handle() const { return handle_; }
    const std::string& error() const { return error_; }

    /// Whether it is installed but cannot be loaded: it is damaged, or a library or symbol that it needs is missing.
    bool is_broken() const { return !complaint_.empty(); }
    const std::string& complaint() const { return complaint_; }  ///< says so, and names the file at fault
    static constexpr const char* advice_if_broken =
        "Install what it needs, which ldd lists, or put that on LD_LIBRARY_PATH; or reinstall it.";

    /// Of the file that the loader chose.
    std::string path() const;

    /// Null if there is no such symbol.
    void* symbol(const char* name) const;

    /// Sets a function pointer, and says whether the symbol exists.
    template <class Function>
        requires std::is_function_v<Function>
    bool bind(Function*& pointer, const char* name) const {
        pointer = reinterpret_cast<Function*>(symbol(name));
        return pointer != nullptr;
    }

private:
    SharedLibrary(const std::string& name_or_path, int flags);

    void* handle_ = nullptr;
    std::string error_;
    std::string complaint_;
};

/// The file that holds this code, with links followed.
std::string own_library_path();

/// As it was written in C++; unchanged if it is not mangled.
std::string demangled(const char* symbol);

/// Of the exported function that begins at this address; empty if there is none.
std::string function_name(const void* address);

}  // namespace muster
