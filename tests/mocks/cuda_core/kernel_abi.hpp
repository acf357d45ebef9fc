#pragma once

// What a kernel compiled for the host shows to the mock that runs it. It includes nothing, so as to compile
// quickly.

namespace mock {

struct Triple {
    unsigned x, y, z;
};

/// Exported as `mock_grid`.
struct Grid {
    Triple thread, block, block_size, size;
    void (*barrier)();
    void (*warp_barrier)();
    char* shared_begin;
    char* shared_end;
};

struct Parameter {
    unsigned size, alignment;
    bool is_pointer;
};

/// Exported as `mock_entry_NAME`.
struct Entry {
    void (*call)(void* const* arguments);
    const Parameter* parameters;
    int parameter_count;
    int max_group_size;
};

/// Muster's cache may hold images from before a change to these structs, so the word changes with them.
/// An image is this word, a space, the architecture, a space, the size of a shared object, a newline, and that object.
constexpr char image_magic[] = "mock-2";

}  // namespace mock
