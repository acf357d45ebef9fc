#pragma once

#include <map>

#include "exec/executable.hpp"
#include "tasks/decoder_ports.hpp"

namespace muster::tasks {

/// What a caller does with a decoder's caches.
struct CacheUse {
    bool may_extend = false;  ///< nobody else sees those that it gives, nor the room after them
    bool keeps_room = false;  ///< it takes views of longer buffers, and will give them back

    int64_t expected_length = 0;                ///< of the caches, soon
    int64_t longest = INT64_MAX;                ///< that they can ever be
    std::vector<std::string>* notes = nullptr;  ///< is told why a model is planned for each length
};

/// Runs a model that has a past on caches whose capacity doubles, so that it is planned once for each doubling. Safe to
/// call from any thread.
class Decoder {
public:
    using Run = FunctionRef<ir::Objects(exec::Executable&, ir::Objects&, const exec::Bindings&)>;

    /// The ports must outlive it, and have tokens and caches.
    Decoder(std::shared_ptr<const ir::Function> function, const DecoderPorts& ports);

    /// Whether the caches have one length, which is not zero, and the mask agrees.
    bool can_pad(const ir::Objects& arguments) const;

    /// What `exact` would give; nothing if it must be asked itself. Arguments may be replaced by equal ones.
    std::optional<ir::Objects> call(exec::Executable& exact, ir::Objects& arguments, const exec::Bindings& bindings,
                                    const CacheUse& use, Run run);

private:
    exec::Executable& padded_beside(const exec::Executable& exact);
    ir::Objects pad(runtime::Device& device, ir::Objects& arguments, int64_t length, int64_t capacity,
                    const CacheUse& use) const;

    /// Those of the padded arguments, as a key.
    std::string shapes_of(const ir::Objects& arguments, int64_t capacity) const;

    const DecoderPorts& ports_;
    std::shared_ptr<const ir::Function> padded_;
    LruCache<std::string> refusals_{{.entries = 128, .bytes = 4 << 20}};

    ForkSafeMutex mutex_{LockRank::scheduling};
    std::map<const exec::Executable*, exec::Executable> executables_;
};

}  // namespace muster::tasks
