#include "tensor/storage.hpp"

#include "muster/error.hpp"

namespace muster {

Storage::~Storage() {
    try {
        if (arrival_) arrival_->wait();
        if (release_ && !device_.is_host()) device_.queue().record()->wait();
    } catch (const Error&) {
        // A device that has failed no longer touches the memory.
    }
    if (release_) release_();
}

}  // namespace muster
