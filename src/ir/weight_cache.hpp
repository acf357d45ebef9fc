#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "base/function_ref.hpp"
#include "base/key.hpp"
#include "sys/digest.hpp"
#include "sys/input_file.hpp"
#include "tensor/storage.hpp"

namespace muster::ir {

/// A folder of what the host makes of weights, which processes map and so share. Each entry is a file that is named
/// for its key, the build and the target. It appears whole and never changes, and its checksum is tested whenever it is
/// mapped. What cannot be written stays in the process's own memory. Not for concurrent use within a process.
class WeightCache {
public:
    /// `target` has all that entries depend on, beside their keys and the build. Throws if there can be no such folder.
    WeightCache(const std::filesystem::path& folder, const Key& target, int threads);

    /// The key's entry, in read-only memory. If there is none, it is made of all of what `make` gives.
    std::shared_ptr<Storage> storage(const Key& key, FunctionRef<std::shared_ptr<Storage>()> make);

    /// The same for a number.
    int64_t number(const Key& key, FunctionRef<int64_t()> make);

    /// Of a file's contents. It is read only if the file system cannot vouch that it is one that was read before.
    Digest digest(const std::shared_ptr<const InputFile>& file);

private:
    struct Entry;

    Digest name_of(const Key& key) const;
    std::filesystem::path path_of(const Digest& name) const;
    Digest checksum(const Digest& name, std::span<const std::byte> contents) const;
    Digest read_digest(const InputFile& file) const;

    std::shared_ptr<const Entry> find(const Digest& name) const;
    void store(const Digest& name, std::span<const std::byte> contents);

    template <class T>
    T value(const Key& key, FunctionRef<T()> make);

    std::filesystem::path folder_;
    Digest edition_;
    int threads_;
    bool has_warned_ = false;
    std::string write_failure_;  // after which nothing more is tried
    std::map<std::shared_ptr<const InputFile>, Digest> files_;
};

}  // namespace muster::ir
