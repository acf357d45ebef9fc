#pragma once

// Streams, events, memory and kernels, as both APIs have them.

#include <chrono>
#include <deque>
#include <thread>

#include "mocks/cuda_core/machine.hpp"

namespace mock {

using Clock = std::chrono::steady_clock;
struct Function;
struct Event;

/// Something for a stream to do. `run` is called without the lock.
struct Work {
    enum Type : int { kernel = 0, copy = 1, host = 3, empty = 5, event_record = 7 };  // as CUDA numbers graphs' nodes

    Type type = empty;
    std::function<void()> run = [] {};
    std::string name{};
    Function* function = nullptr;
    void (*host_function)(void*) = nullptr;
    void* host_argument = nullptr;
    Event* event = nullptr;
};

struct Graph;

struct Node {
    Graph* graph;
    std::uint64_t id;
    Work work;
    std::vector<Node*> dependencies;
};

struct Graph {
    Node* add(Work work, std::vector<Node*> dependencies);

    std::uint32_t id = 0;
    std::deque<Node> nodes;  // each after its dependencies
};

struct Stream : std::enable_shared_from_this<Stream> {
    Card* card = nullptr;
    std::uint32_t id = 0;
    std::deque<std::function<void()>> tasks;
    long queued = 0;
    long released = 0;  // how many may run
    long done = 0;
    bool is_closed = false;

    struct Capture {
        std::shared_ptr<Graph> graph;
        std::vector<Node*> tails;
        int mode = 0;
        std::thread::id thread;
        bool is_invalidated = false;
    } capture;
};

/// Must be of the current context. The handles 0, 1 and 2 all name the card's default stream.
Stream& stream_of(Stream* handle);

/// Queues the work, or adds it to the stream's capture.
void enqueue(Stream& stream, Work work);
void enqueue_task(Stream& stream, std::function<void()> task);
void finish(Stream& stream);
void finish(Card& card);

/// Fails, and ruins the capture, if one forbids this thread to allocate or wait.
void refuse_if_capturing();

/// Makes work that began at `start` last as long as the card would take.
void spend(Clock::time_point start, double seconds);

/// Wraps the work of a kernel or a product in the card's speed and its scheduled loss.
Work computation(Card& card, std::string name, std::function<void()> compute, double flops = 0);

/// Whether all these bytes are in one allocation that the card can reach.
bool can_reach(const Card& card, const void* address, size_t bytes);

void create_stream(Stream** stream, unsigned flags);
void destroy_stream(Stream* stream);
void synchronize_stream(Stream* stream);
void synchronize_all();
void stream_wait(Stream* stream, Event* event, unsigned flags);
void launch_on_host(Stream* stream, void (*function)(void*), void* argument);
void exchange_capture_mode(int* mode);
void create_event(Event** event, unsigned flags);
void destroy_event(Event* event);
void record_event(Event* event, Stream* stream);
void query_event(Event* event);
void synchronize_event(Event* event);
void elapsed_milliseconds(float* milliseconds, Event* start, Event* end);

void allocate(void** memory, size_t bytes);
void free_memory(void* memory);
void allocate_pinned(void** memory, size_t bytes, unsigned flags);
void free_pinned(void* memory);
void memory_info(size_t* free, size_t* total);
void copy_to_device(void* to, const void* from, size_t bytes, Stream* stream);
void copy_to_host(void* to, const void* from, size_t bytes, Stream* stream);
void copy_on_device(void* to, const void* from, size_t bytes, Stream* stream);
void copy_between(void* to, Card* to_card, const void* from, Card* from_card, size_t bytes, Stream* stream);
void fill(void* to, unsigned char value, size_t bytes, Stream* stream);
void pointer_attribute(int* value, int attribute, const void* address);
void can_access_peer(int* can, int ordinal, int peer);
void enable_peer(Card* peer, unsigned flags);

struct Module;
void load_module(Module** module, const void* image);
void unload_module(Module* module);
void find_function(Function** function, Module* module, const char* name);
void function_attribute(int* value, int attribute, Function* function);
void function_name(const char** name, Function* function);

/// The arguments are given either by `each`'s pointers, or as one block.
struct Launch {
    Function* function;
    unsigned grid[3];
    unsigned group[3];
    unsigned shared_bytes;
    void** each = nullptr;
    const void* block = nullptr;
    size_t block_bytes = 0;
};
Work kernel_work(const Launch& launch);

}  // namespace mock
