#include "ir/weight_cache.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/registry.hpp"
#include "sys/mapped_file.hpp"
#include "sys/output_file.hpp"

namespace muster::ir {
namespace {

namespace fs = std::filesystem;

/// Follows an entry's contents, which thus begin on a page.
struct Trailer {
    Digest checksum;
    std::array<char, 16> format = {'m', 'u', 's', 't', 'e', 'r', '-', 'w', 'e', 'i', 'g', 'h', 't', 's', ' ', '1'};
};

template <class T>
std::span<const std::byte> object_bytes(const T& object) {
    return std::as_bytes(std::span(&object, 1));
}

/// Threads take a piece at a time, which fits the second-level cache. `digest_piece` gets its range and their lane.
Digest digest_in_pieces(int64_t bytes, int threads, FunctionRef<Digest(Range, int)> digest_piece) {
    constexpr int64_t piece = 256 << 10;
    std::vector<Digest> pieces(ceil_div(bytes, piece));
    parallel::compute_pool().for_each(std::ssize(pieces), threads, [&](int64_t index, int lane) {
        pieces[index] = digest_piece({index * piece, std::min(bytes, (index + 1) * piece)}, lane);
    });
    return digest_of(std::as_bytes(std::span(pieces)));
}

}  // namespace

struct WeightCache::Entry : MappedFile {
    using MappedFile::MappedFile;

    std::span<const std::byte> contents() const {
        return bytes().first(bytes().size() - std::min(bytes().size(), sizeof(Trailer)));
    }
};

WeightCache::WeightCache(const fs::path& folder, const Key& target, int threads)
    : edition_(digest_of((Key(target) << to_hex(digest_of_build())).bytes())), threads_(threads) {
    std::error_code error;
    folder_ = fs::absolute(folder, error);
    if (!error) fs::create_directories(folder_, error);
    if (error) fail(ErrorCode::io, "cannot use '{}' as the cache folder: {}", folder.string(), error.message());
}

Digest WeightCache::name_of(const Key& key) const { return digest_of((Key(key) << to_hex(edition_)).bytes()); }

fs::path WeightCache::path_of(const Digest& name) const { return folder_ / (to_hex(name) + ".weights"); }

/// It covers the name, so that no entry passes for another.
Digest WeightCache::checksum(const Digest& name, std::span<const std::byte> contents) const {
    const Digest whole = digest_in_pieces(std::ssize(contents), threads_, [&](Range piece, int) {
        return digest_of(contents.subspan(piece.begin, piece.size()));
    });
    return digest_of(object_bytes(std::array{name, whole}));
}

std::shared_ptr<const WeightCache::Entry> WeightCache::find(const Digest& name) const {
    const fs::path path = path_of(name);
    std::error_code ignored;
    if (!fs::exists(path, ignored)) return nullptr;
    std::shared_ptr<const Entry> entry;
    try {
        entry = std::make_shared<const Entry>(path);
    } catch (const Error& error) {
        log(LogLevel::warning, fmt::format("the cache is not used for a weight: {}", error.what()));
        return nullptr;
    }
    const Trailer expected{checksum(name, entry->contents())};
    if (std::ranges::equal(entry->bytes().subspan(entry->contents().size()), object_bytes(expected))) return entry;
    log(LogLevel::info, fmt::format("'{}' is damaged, and is made again", path.string()));
    fs::remove(path, ignored);
    return nullptr;
}

void WeightCache::store(const Digest& name, std::span<const std::byte> contents) {
    if (!write_failure_.empty()) return;
    const Trailer trailer{checksum(name, contents)};
    try {
        OutputFile file(path_of(name));
        file.write(contents);
        file.write(object_bytes(trailer));
        // Of processes that start together, all then map the first one's file.
        file.offer();
    } catch (const Error& error) {
        std::error_code ignored;
        if (!fs::exists(path_of(name), ignored)) write_failure_ = error.what();
    }
}

std::shared_ptr<Storage> WeightCache::storage(const Key& key, FunctionRef<std::shared_ptr<Storage>()> make) {
    const Digest name = name_of(key);
    std::shared_ptr<const Entry> entry = find(name);
    if (!entry) {
        std::shared_ptr<Storage> made = make();
        if (made->is_borrowed()) return made;
        store(name, {static_cast<const std::byte*>(made->buffer()), *made->bytes()});
        entry = find(name);
        if (!entry && !write_failure_.empty() && !std::exchange(has_warned_, true))
            log(LogLevel::warning, fmt::format("weights that the cache lacks are not kept: {}", write_failure_));
        if (!entry) return made;
    }
    return std::make_shared<Storage>(runtime::host_device(), const_cast<std::byte*>(entry->contents().data()),
                                     [entry] {});
}

template <class T>
T WeightCache::value(const Key& key, FunctionRef<T()> make) {
    const Digest name = name_of(key);
    T result{};
    if (const auto entry = find(name); entry && entry->contents().size() == sizeof result) {
        std::memcpy(&result, entry->contents().data(), sizeof result);
    } else {
        result = make();
        store(name, object_bytes(result));
    }
    return result;
}

int64_t WeightCache::number(const Key& key, FunctionRef<int64_t()> make) { return value(key, make); }

Digest WeightCache::read_digest(const InputFile& file) const {
    std::vector<std::vector<std::byte>> buffers(threads_);
    return digest_in_pieces(static_cast<int64_t>(file.size()), threads_, [&](Range piece, int lane) {
        buffers[lane].resize(piece.size());
        file.read(piece.begin, buffers[lane]);
        return digest_of(buffers[lane]);
    });
}

Digest WeightCache::digest(const std::shared_ptr<const InputFile>& file) {
    if (const auto known = files_.find(file); known != files_.end()) return known->second;
    const std::optional<std::string> stamp = file->stamp();
    const auto read = [&] {
        if (stamp) file->settle();
        return read_digest(*file);
    };
    const Digest found = stamp ? value<Digest>(Key() << 'f' << std::string_view(*stamp), read) : read();
    return files_[file] = found;
}

}  // namespace muster::ir
