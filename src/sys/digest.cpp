#include "sys/digest.hpp"

#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/integers.hpp"

namespace muster {
namespace {

using Segment = ElfW(Phdr);

std::span<const std::byte> bytes_of(const dl_phdr_info& module, const Segment& segment) {
    return {reinterpret_cast<const std::byte*>(module.dlpi_addr + segment.p_vaddr), segment.p_filesz};
}

/// The hash of the whole file that a linker leaves in a note.
std::optional<std::span<const std::byte>> find_build_id(const dl_phdr_info& module, const Segment& notes) {
    const int64_t alignment = std::max<int64_t>(notes.p_align, 4);
    const std::span bytes = bytes_of(module, notes);
    ElfW(Nhdr) note{};
    for (int64_t at = 0; at + int64_t{sizeof note} <= std::ssize(bytes);) {
        std::memcpy(&note, &bytes[at], sizeof note);
        const int64_t name = at + int64_t{sizeof note};
        const int64_t value = round_up(name + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::memcmp(&bytes[name], "GNU", 4) == 0)
            return bytes.subspan(value, note.n_descsz);
        at = round_up(value + note.n_descsz, alignment);
    }
    return std::nullopt;
}

/// A program that links Muster statically may have no build id. Its code and constants take longer to read.
Digest digest_of_module(const dl_phdr_info& module) {
    const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
    for (const Segment& segment : segments) {
        if (const auto id = segment.p_type == PT_NOTE ? find_build_id(module, segment) : std::nullopt)
            return digest_of(*id);
    }
    std::vector<Digest> parts;
    for (const Segment& segment : segments) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R)
            parts.push_back(digest_of(bytes_of(module, segment)));
    }
    return digest_of(std::as_bytes(std::span(parts)));
}

bool has_this_code(const dl_phdr_info& module) {
    const auto address = reinterpret_cast<std::uintptr_t>(&has_this_code) - module.dlpi_addr;
    return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const Segment& segment) {
        return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz;
    });
}

}  // namespace

Digest digest_of(std::span<const std::byte> bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return {hash.high64, hash.low64};
}

std::string to_hex(const Digest& digest) { return fmt::format("{:016x}{:016x}", digest[0], digest[1]); }

Digest digest_of_build() {
    Digest result{};
    ::dl_iterate_phdr(
        [](dl_phdr_info* module, size_t, void* found) {
            if (!has_this_code(*module)) return 0;
            *static_cast<Digest*>(found) = digest_of_module(*module);
            return 1;
        },
        &result);
    return result;
}

}  // namespace muster
