#include "mocks/cuda_core/compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <functional>
#include <vector>

#include "mocks/cuda_core/exports.hpp"
#include "mocks/cuda_core/inline_ptx.hpp"
#include "mocks/cuda_core/kernel_abi.hpp"

namespace mock {
namespace {

std::string read_file(const std::string& path) {
    std::string text;
    if (std::FILE* file = std::fopen(path.c_str(), "re")) {
        char chunk[4096];
        while (const size_t count = std::fread(chunk, 1, sizeof chunk, file)) text.append(chunk, count);
        std::fclose(file);
    }
    return text;
}

bool write_file(const std::string& path, const std::string& text) {
    std::FILE* file = std::fopen(path.c_str(), "we");
    const bool is_written = file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size();
    return file != nullptr && std::fclose(file) == 0 && is_written;
}

class Workshop {
public:
    Workshop() {
        if (::mkdtemp(folder_.data()) == nullptr) std::abort();
    }
    ~Workshop() {
        for (const char* name : {"/in.cpp", "/out", "/log"}) ::unlink((folder_ + name).c_str());
        ::rmdir(folder_.c_str());
    }

    /// The compiler's output; empty, with its complaints in `log`, if it fails.
    std::string run(const std::string& text, std::vector<const char*> words, std::string& log) const {
        const std::string in = folder_ + "/in.cpp", out = folder_ + "/out", messages = folder_ + "/log";
        write_file(in, text);
        words.insert(words.begin(), {HOST_COMPILER, "-std=c++17", "-w", "-pipe", in.c_str(), "-o", out.c_str()});
        words.push_back(nullptr);
        const std::string path = std::string("PATH=") + setting("PATH") + ":/usr/bin";
        const char* const environment[] = {path.c_str(), nullptr};

        posix_spawn_file_actions_t actions;
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawn_file_actions_addopen(&actions, 2, messages.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
        pid_t child = 0;
        int status = ::posix_spawn(&child, HOST_COMPILER, &actions, nullptr, const_cast<char* const*>(words.data()),
                                   const_cast<char* const*>(environment));
        ::posix_spawn_file_actions_destroy(&actions);
        while (child != 0 && ::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
        log = read_file(messages);
        return status == 0 ? read_file(out) : "";
    }

private:
    std::string folder_ = std::string(setting("TMPDIR", "/tmp")) + "/muster-mock-XXXXXX";
};

/// A line that exports each `__global__` function of a preprocessed text, with its launch bounds.
std::string entries_of(const std::string& text) {
    const auto closing = [&](size_t open) {
        for (int depth = 0;; ++open) {
            depth += (text.at(open) == '(') - (text[open] == ')');
            if (depth == 0) return open;
        }
    };
    std::string lines;
    for (size_t at = 0; (at = text.find("__global__", at)) != std::string::npos;) {
        std::string bounds = "(1024)";
        while ((at = text.find('(', at)) != std::string::npos) {
            const size_t end = text.find_last_not_of(" \n", at - 1) + 1, start = text.find_last_of(" \n)", end - 1) + 1;
            const std::string name = text.substr(start, end - start);
            if (!name.starts_with("__")) {
                lines += "MOCK_ENTRY(" + name + ", " + bounds + ")\n";
                break;
            }
            if (name == "__launch_bounds__") bounds = text.substr(at, closing(at) + 1 - at);
            at = closing(at);
        }
    }
    return lines;
}

/// Empty if nothing is to be kept.
std::string cache_path(const std::string& text) {
    static const std::string prelude = read_file(CORE_FOLDER "/kernel_abi.hpp") +
                                       read_file(CORE_FOLDER "/kernel_prelude.inc") + read_file(CORE_FOLDER "/ptx.inc");
    std::string folder = setting("MOCK_CACHE_DIR");
    if (const std::string shared = setting("MUSTER_CACHE_DIR"); folder.empty() && !shared.empty()) {
        ::mkdir(shared.c_str(), 0777);
        folder = shared + "/mocks";
    }
    if (folder.empty()) return {};
    ::mkdir(folder.c_str(), 0777);
    return folder + '/' + std::to_string(std::hash<std::string>()(prelude + text)) + ".so";
}

}  // namespace

int compile_for_host(Program& program, const char* macro) {
    // Preprocessing first lets CUDA and HIP, and texts that differ only in what they leave out, share one result.
    const Workshop workshop;
    const std::string fault = std::string("-D") + setting("MOCK_MISCOMPILE", "nothing=nothing");
    std::string text =
        workshop.run(program.source + "\n;", {"-E", "-P", "-nostdinc", macro, fault.c_str()}, program.log);
    if (text.empty()) return compilation_failed;
    // As if the fragments lay otherwise than Muster believes.
    if (const size_t at = text.find("{%4, %5, %6, %7}"); at != std::string::npos && *setting("MOCK_PTX") != '\0')
        text.replace(at, 7, "{%5, %4");

    const std::string cached = cache_path(text);
    std::string object = read_file(cached);
    if (object.empty()) {
        const std::string translated = with_ptx_as_calls(text);
        std::string whole =
            (translated != text ? "#include \"" CORE_FOLDER "/ptx.inc\"\n" : "") + translated + entries_of(text);
        if (text.find("mma.sync") != std::string::npos)
            whole += R"(extern "C" __attribute__((visibility("default"))) const bool mock_has_mma = true;)";
        object = workshop.run(
            whole,
            {"-include", (CORE_FOLDER "/kernel_prelude.inc"), "-Og", "-fno-strict-aliasing", "-fno-exceptions",
             "-fno-asynchronous-unwind-tables", "-fno-math-errno", "-fcf-protection=none", "-fPIC",
             "-fvisibility=hidden", "-shared", "-s", "-nostdlib", "-lm", "-lgcc"},
            program.log);
        if (object.empty()) return compilation_failed;
        const std::string part = cached + '.' + std::to_string(::gettid());
        if (!cached.empty() && write_file(part, object)) std::rename(part.c_str(), cached.c_str());
    }
    program.image =
        std::string(image_magic) + ' ' + program.target + ' ' + std::to_string(object.size()) + '\n' + object;
    return 0;
}

int create_program(Program** program, const char* source, const char*, int, const char* const*, const char* const*) {
    *program = new Program{source};
    return 0;
}

int destroy_program(Program** program) {
    delete *program;
    *program = nullptr;
    return 0;
}

int log_size(Program* program, size_t* size) {
    *size = program->log.size() + 1;
    return 0;
}

int copy_log(Program* program, char* log) {
    std::strcpy(log, program->log.c_str());
    return 0;
}

int image_size(Program* program, size_t* size) {
    *size = program->image.size();
    return 0;
}

int copy_image(Program* program, char* image) {
    program->image.copy(image, program->image.size());
    return 0;
}

}  // namespace mock
