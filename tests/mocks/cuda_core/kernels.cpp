#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "mocks/cuda_core/fibers.hpp"
#include "mocks/cuda_core/streams.hpp"

namespace mock {

struct Function {
    Module* module;
    const Entry* entry;
    std::string name;
};

struct Module {
    ~Module() {
        if (library != nullptr) ::dlclose(library);
    }

    void* library = nullptr;
    Grid* grid = nullptr;
    std::mutex running;  // there is one grid, and one copy of each shared array
    bool is_unloaded = false;
    std::deque<Function> functions;
};

namespace {

constexpr long most_shared_bytes = 48 << 10;

/// Through a file of its own, so that no two modules share their variables.
void* open_library(const char* bytes, size_t size) {
    std::string path = std::string(setting("TMPDIR", "/tmp")) + "/muster-mock-XXXXXX";
    const int file = ::mkstemp(path.data());
    const bool is_written = file >= 0 && ::write(file, bytes, size) == static_cast<ssize_t>(size);
    ::close(file);
    void* library = is_written ? ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
    ::unlink(path.c_str());
    return library;
}

/// Whether code for "sm_90", "compute_80" or "gfx90a" runs on a card.
bool suits(const std::string& target, const std::string& architecture) {
    if (!target.starts_with("compute_")) return target == architecture;
    return std::stoi(target.substr(8)) <= std::stoi(architecture.substr(3));
}

struct Arguments {
    struct alignas(16) Unit {
        char bytes[16];
    };
    std::vector<Unit> block;
    std::vector<void*> each;
};

std::shared_ptr<const Arguments> copy_arguments(const Launch& launch) {
    const Entry& entry = *launch.function->entry;
    std::vector<size_t> offsets;
    size_t bytes = 0;
    for (int i = 0; i < entry.parameter_count; ++i) {
        const Parameter& parameter = entry.parameters[i];
        offsets.push_back((bytes + parameter.alignment - 1) / parameter.alignment * parameter.alignment);
        bytes = offsets.back() + parameter.size;
    }
    need(bytes <= 4096 && (launch.each != nullptr || launch.block_bytes >= bytes), invalid_value);

    auto arguments = std::make_shared<Arguments>();
    arguments->block.resize(bytes / 16 + 1);
    for (int i = 0; i < entry.parameter_count; ++i) {
        arguments->each.push_back(reinterpret_cast<char*>(arguments->block.data()) + offsets[i]);
        const void* from =
            launch.each != nullptr ? launch.each[i] : static_cast<const char*>(launch.block) + offsets[i];
        std::memcpy(arguments->each.back(), from, entry.parameters[i].size);
    }
    return arguments;
}

/// When its turn comes, rather than when it is queued.
bool may_run(Card& card, const Function& function, const Arguments& arguments) {
    lock();
    if (function.module->is_unloaded) violate(card, launch_failed, function.name + " was unloaded before it ran");
    for (int i = 0; i < function.entry->parameter_count; ++i) {
        if (!function.entry->parameters[i].is_pointer) continue;
        const void* address = *static_cast<void**>(arguments.each[i]);
        if (address != nullptr && !can_reach(card, address, 0)) {
            violate(card, illegal_address, function.name + " was given memory that is freed, or not the card's");
        }
    }
    const bool is_sound = card.lost_by == 0;
    unlock();
    return is_sound;
}

}  // namespace

void load_module(Module** handle, const void* image) {
    Card& card = current();
    const char* text = static_cast<const char*>(image);
    need(std::strncmp(text, image_magic, sizeof image_magic - 1) == 0, invalid_image);
    char target[64] = {};
    size_t size = 0;
    need(std::sscanf(text, "%*s %63s %zu", target, &size) == 2, invalid_image);
    need(suits(target, card.text("architecture")), no_binary);

    auto module = std::make_shared<Module>();
    module->library = open_library(std::strchr(text, '\n') + 1, size);
    need(module->library != nullptr, invalid_image);
    module->grid = static_cast<Grid*>(::dlsym(module->library, "mock_grid"));
    need(module->grid->shared_end - module->grid->shared_begin <= most_shared_bytes + 64, invalid_image);
    *handle = adopt("modules", &card, module);
}

void unload_module(Module* module) {
    need(&current() == object_of(module, "modules").card, invalid_context);
    module->is_unloaded = true;
    objects().erase(module);
}

void find_function(Function** function, Module* module, const char* name) {
    need(&current() == object_of(module, "modules").card, invalid_context);
    const void* entry = ::dlsym(module->library, (std::string("mock_entry_") + name).c_str());
    need(entry != nullptr, not_found);
    *function = &module->functions.emplace_back(Function{module, static_cast<const Entry*>(entry), name});
}

void function_attribute(int* value, int attribute, Function* function) {
    need(attribute == 0, invalid_value);
    *value = function->entry->max_group_size;
}

void function_name(const char** name, Function* function) { *name = function->name.c_str(); }

Work kernel_work(const Launch& launch) {
    Card& card = current();
    Function* function = launch.function;
    need(object_of(function->module, "modules").card == &card, invalid_handle);
    const Triple size{launch.grid[0], launch.grid[1], launch.grid[2]};
    const Triple block_size{launch.group[0], launch.group[1], launch.group[2]};
    const long threads = 1L * block_size.x * block_size.y * block_size.z;
    need(threads >= 1 && threads <= function->entry->max_group_size && launch.shared_bytes == 0, invalid_value);
    need(size.x >= 1 && size.x <= INT32_MAX && size.y >= 1 && size.z >= 1, invalid_value);

    const auto run = [=, &card, module = shared(function->module, "modules"), arguments = copy_arguments(launch)] {
        if (!may_run(card, *function, *arguments)) return;
        const std::scoped_lock turn(module->running);
        module->grid->size = size;
        module->grid->block_size = block_size;
        if (run_grid(*module->grid, *function->entry, arguments->each.data())) return;
        lock();
        violate(card, launch_failed, "not all threads of " + function->name + " met a barrier");
        unlock();
    };
    const bool has_mma = ::dlsym(function->module->library, "mock_has_mma") != nullptr;
    Work work = computation(card, function->name + (has_mma ? "/mma" : ""), run);
    work.function = function;
    return work;
}

}  // namespace mock
