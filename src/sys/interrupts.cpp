#include "sys/interrupts.hpp"

#include <array>
#include <atomic>
#include <csignal>

#include "base/error.hpp"

namespace muster {
namespace {

struct Interrupt {
    int signal;
    struct sigaction usual;
};

std::array<Interrupt, 3> interrupts{{{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}}};
std::atomic<int> waiting = 0;

}  // namespace

DeferredInterrupts::DeferredInterrupts() {
    struct sigaction defer{};
    defer.sa_handler = [](int signal) { waiting = signal; };
    defer.sa_flags = SA_RESTART;
    for (auto& [signal, usual] : interrupts) {
        ::sigaction(signal, nullptr, &usual);
        if (usual.sa_handler != SIG_IGN) ::sigaction(signal, &defer, nullptr);  // as under nohup
    }
}

DeferredInterrupts::~DeferredInterrupts() {
    for (const auto& [signal, usual] : interrupts) ::sigaction(signal, &usual, nullptr);
    if (const int signal = waiting.exchange(0)) std::raise(signal);
}

bool DeferredInterrupts::is_waiting() { return waiting != 0; }

void DeferredInterrupts::check() {
    if (is_waiting()) fail(ErrorCode::cancelled, "interrupted");
}

}  // namespace muster
