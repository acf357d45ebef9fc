#include "mocks/cuda_core/fibers.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

namespace mock {
namespace {

constexpr unsigned most_threads = 1024;
constexpr unsigned warp_size = 32;
constexpr size_t stack_bytes = (64 << 10) + 320;  // not a power of two, so that the stacks do not share cache sets

#ifdef __x86_64__

// swapcontext makes a system call for the signal mask, and takes fifty times as long.
extern "C" void mock_switch(void** from, void* to);
asm(R"(
    .text
    .hidden mock_switch
    .globl mock_switch
    .type mock_switch, @function
mock_switch:
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    ret
)");

struct Fiber {
    void prepare(char* stack, void (*start)()) {
        void** top = reinterpret_cast<void**>(stack + stack_bytes) - 2;  // aligned as after a call
        *top = reinterpret_cast<void*>(start);
        pointer = top - 6;
    }
    void switch_to(Fiber& next) { mock_switch(&pointer, next.pointer); }

    void* pointer = nullptr;
};

#else

struct Fiber {
    void prepare(char* stack, void (*start)()) {
        ::getcontext(&context);
        context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = stack_bytes};
        ::makecontext(&context, start, 0);
    }
    void switch_to(Fiber& next) { ::swapcontext(&context, &next.context); }

    ucontext_t context;
};

#endif

class Block {
public:
    Block()
        : stacks_(static_cast<char*>(::mmap(nullptr, most_threads * stack_bytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
        if (stacks_ == MAP_FAILED) std::abort();
    }
    ~Block() { ::munmap(stacks_, most_threads * stack_bytes); }

    /// Each warp, and each thread in it, runs to its next barrier in turn, so that a missing barrier gives wrong
    /// results.
    bool run(Grid& grid, const Entry& entry, void* const* arguments) {
        active = this;
        entry_ = &entry;
        arguments_ = arguments;
        grid.barrier = barrier;
        grid.warp_barrier = warp_barrier;
        const Triple size = grid.block_size;
        const unsigned count = size.x * size.y * size.z;
        const auto place = [&](unsigned i) {
            grid.thread =
                count == size.x ? Triple{i, 0, 0} : Triple{i % size.x, i / size.x % size.y, i / size.x / size.y};
        };
        const auto resume = [&](unsigned i, bool is_new) {
            place(i);
            running_ = &fibers_[i];
            if (is_new) running_->prepare(stacks_ + i * stack_bytes, start);
            scheduler_.switch_to(*running_);
        };

        // If the first thread meets no barrier then none may, and the rest need no stacks of their own.
        finished_ = at_warp_barrier_ = 0;
        resume(0, true);
        if (finished_ == 1) {
            running_ = nullptr;
            for (unsigned i = 1; i < count; ++i) {
                place(i);
                entry.call(arguments);
            }
            return finished_ == 1;
        }
        for (bool is_new = true; is_new || finished_ == 0; is_new = false) {
            for (unsigned first = 0; first < count; first += warp_size) {
                const unsigned end = std::min(first + warp_size, count);
                for (unsigned i = is_new ? std::max(first, 1U) : first; i < end; ++i) resume(i, is_new);
                while (at_warp_barrier_ > 0) {
                    if (std::exchange(at_warp_barrier_, 0) != end - first) return false;
                    for (unsigned i = first; i < end; ++i) resume(i, false);
                }
            }
        }
        return finished_ == count;
    }

private:
    static void start() {
        Block& block = *active;
        block.entry_->call(block.arguments_);
        ++block.finished_;
        block.running_->switch_to(block.scheduler_);
    }

    static void barrier() {
        Block& block = *active;
        if (block.running_ == nullptr) {
            block.finished_ = 0;
        } else {
            block.running_->switch_to(block.scheduler_);
        }
    }

    static void warp_barrier() {
        ++active->at_warp_barrier_;
        barrier();
    }

    static inline thread_local Block* active = nullptr;

    char* stacks_;
    std::vector<Fiber> fibers_{most_threads};
    Fiber scheduler_;
    Fiber* running_ = nullptr;
    unsigned finished_ = 0;
    unsigned at_warp_barrier_ = 0;
    const Entry* entry_ = nullptr;
    void* const* arguments_ = nullptr;
};

}  // namespace

bool run_grid(Grid& grid, const Entry& entry, void* const* arguments) {
    thread_local Block block;
    for (unsigned z = 0; z < grid.size.z; ++z) {
        for (unsigned y = 0; y < grid.size.y; ++y) {
            for (unsigned x = 0; x < grid.size.x; ++x) {
                grid.block = {x, y, z};
                std::memset(grid.shared_begin, 0xff, grid.shared_end - grid.shared_begin);  // NaN
                if (!block.run(grid, entry, arguments)) return false;
            }
        }
    }
    return true;
}

}  // namespace mock
