#pragma once

// What the mocks for NVRTC and hiprtc share. Their codes are the same.

#include <cstddef>
#include <string>

namespace mock {

enum CompilerCode : int { invalid_option = 5, compilation_failed = 6, builtins_missing = 7 };

struct Program {
    std::string source;
    std::string target;
    std::string log;
    std::string image;
};

/// Compiles it with the host's compiler, which is given `macro`, unless the cache has the result.
int compile_for_host(Program& program, const char* macro);

int create_program(Program** program, const char* source, const char* name, int, const char* const*,
                   const char* const*);
int destroy_program(Program** program);
int log_size(Program* program, size_t* size);
int copy_log(Program* program, char* log);
int image_size(Program* program, size_t* size);
int copy_image(Program* program, char* image);

}  // namespace mock
