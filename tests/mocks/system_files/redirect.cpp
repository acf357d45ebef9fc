// For LD_PRELOAD. Paths that begin with one of MOCK_PATHS (joined by ':') are looked up below MOCK_ROOT, so
// that a test can give a whole process other cards, sensors and container limits. MOCK_ROOT/opened lists those
// opened.
// If /usr/local/cuda is among them, the loader finds NVIDIA's and AMD's libraries only through LD_LIBRARY_PATH.

#include <dirent.h>
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))
#define REAL(function) reinterpret_cast<decltype(&function)>(::dlsym(RTLD_NEXT, #function))

namespace {

std::string redirected(const std::string& path) {
    const char* root = std::getenv("MOCK_ROOT");
    const char* paths = std::getenv("MOCK_PATHS");
    if (root == nullptr || paths == nullptr) return path;
    std::istringstream list(paths);
    for (std::string prefix; std::getline(list, prefix, ':');) {
        if (path.starts_with(prefix)) return root + path;
    }
    return path;
}

bool is_hidden(const std::string& name) {
    const std::string toolkit = "/usr/local/cuda";
    const bool is_vendors = name.starts_with("libcu") || name.starts_with("libnv") || name.starts_with("libamdhip") ||
                            name.starts_with("libhiprtc");
    if (!is_vendors || redirected(toolkit) == toolkit) return false;
    const char* path = std::getenv("LD_LIBRARY_PATH");
    std::istringstream list(path != nullptr ? path : "");
    for (std::string folder; std::getline(list, folder, ':');) {
        if (::access((folder + '/' + name).c_str(), F_OK) == 0) return false;
    }
    return true;
}

}  // namespace

EXPORT void* dlopen(const char* name, int flags) noexcept {
    if (name == nullptr || !is_hidden(name)) return REAL(dlopen)(name, flags);
    if (void* loaded = REAL(dlopen)(name, flags | RTLD_NOLOAD)) return loaded;
    return REAL(dlopen)(redirected(std::string("/usr/local/cuda/") + name).c_str(), flags);
}

EXPORT std::FILE* fopen(const char* path, const char* mode) {
    const std::string target = redirected(path);
    if (target != path) {
        if (std::FILE* log = REAL(fopen)((std::getenv("MOCK_ROOT") + std::string("/opened")).c_str(), "a")) {
            std::fprintf(log, "%s\n", path);
            std::fclose(log);
        }
    }
    return REAL(fopen)(target.c_str(), mode);
}

EXPORT DIR* opendir(const char* path) { return REAL(opendir)(redirected(path).c_str()); }

EXPORT int stat(const char* path, struct stat* facts) noexcept { return REAL(stat)(redirected(path).c_str(), facts); }
