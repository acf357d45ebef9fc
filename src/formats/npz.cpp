#include "formats/array_formats.hpp"

#include <zip.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>

#include "formats/parsing.hpp"
#include "formats/zip_source.hpp"

namespace muster::formats {
namespace {

using namespace std::string_view_literals;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

constexpr std::string_view suffix = ".npy";

/// Takes over the source, which may be null after a failure that `error` describes. Gives the reason if it fails.
Archive open_archive(zip_source_t* source, int flags, zip_error_t& error, std::string& reason) {
    Archive archive(source == nullptr ? nullptr : zip_open_from_source(source, flags, &error), &zip_discard);
    if (!archive) {
        zip_source_free(source);
        reason = zip_error_strerror(&error);
    }
    zip_error_fini(&error);
    return archive;
}

/// A member can only be read forwards, so going back starts it again.
class Member {
public:
    Member(std::shared_ptr<zip_t> archive, const zip_stat_t& entry)
        : archive_(std::move(archive)), index_(entry.index), size_(entry.size) {}

    void read(std::uint64_t offset, std::span<std::byte> target) {
        if (!file_ || offset < position_) {
            file_.reset(zip_fopen_index(archive_.get(), index_, 0));
            if (!file_) fail(ErrorCode::invalid_file, "cannot be read: {}", zip_strerror(archive_.get()));
            position_ = 0;
        }
        for (std::vector<std::byte> skipped; position_ < offset;) {
            skipped.resize(std::min<std::uint64_t>(offset - position_, 1 << 16));
            expect(read_some(skipped) == skipped.size(), "is truncated");
        }
        expect(read_some(target) == target.size(), "is truncated");

        // libzip compares the checksum only when a read meets the end.
        std::array<std::byte, 1> beyond{};
        if (position_ == size_) expect(read_some(beyond) == 0, "is damaged: it is longer than the archive says");
    }

    std::uint64_t position() const { return position_; }

    /// Frees the buffers until it is next read.
    void close() { file_.reset(); }

private:
    std::size_t read_some(std::span<std::byte> target) {
        const zip_int64_t count = zip_fread(file_.get(), target.data(), target.size());
        if (count < 0) fail(ErrorCode::invalid_file, "is damaged: {}", zip_file_strerror(file_.get()));
        position_ += static_cast<std::uint64_t>(count);
        return static_cast<std::size_t>(count);
    }

    std::shared_ptr<zip_t> archive_;
    zip_uint64_t index_;
    std::uint64_t size_;
    std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, &zip_fclose};
    std::uint64_t position_ = 0;
};

StoredArray open_member(const std::shared_ptr<zip_t>& archive, const zip_stat_t& entry) {
    const auto member = std::make_shared<Member>(archive, entry);
    StoredArray array =
        open_npy([member](std::uint64_t offset, std::span<std::byte> target) { member->read(offset, target); },
                 std::min<std::uint64_t>(entry.size, entry.comp_size * max_deflate_ratio));
    expect(member->position() + array.nbytes() == entry.size, "is damaged: it is longer than its header says");
    member->close();
    return array;
}

/// An array as a .npy file.
ReadAt with_preamble(std::string preamble, const StoredArray& array) {
    return [preamble = std::move(preamble), &array](std::uint64_t offset, std::span<std::byte> target) {
        for (; offset < preamble.size() && !target.empty(); target = target.subspan(1))
            target.front() = static_cast<std::byte>(preamble[offset++]);
        if (!target.empty()) array.read_at(offset - preamble.size(), target);
    };
}

}  // namespace

ArrayFile open_npz(const std::shared_ptr<const InputFile>& file) {
    zip_error_t error{};
    std::string reason;
    const std::uint64_t size = file->size();
    const std::shared_ptr<zip_t> archive =
        open_archive(make_zip_source(reader_of(file), size, nullptr, error), ZIP_RDONLY, error, reason);
    expect(archive != nullptr, "is a damaged or truncated archive ({})", reason);

    ArrayFile contents;
    std::uint64_t unclaimed = size;
    const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
    for (zip_uint64_t index = 0; index < count; ++index) {
        zip_stat_t entry{};
        expect(zip_stat_index(archive.get(), index, 0, &entry) == 0, "has a damaged list of members");
        std::string_view name = entry.name;
        expect(!name.ends_with("/data.pkl"), "is a PyTorch checkpoint; save its tensors as .safetensors or .npz");
        if (!name.ends_with(suffix) || name.starts_with("__MACOSX/")) continue;

        name.remove_suffix(suffix.size());
        // Members that shared their bytes could make a small file hold any amount.
        expect(entry.comp_size <= unclaimed, "is damaged: the array '{}' overlaps another, or the file's end", name);
        unclaimed -= entry.comp_size;
        const std::string subject = fmt::format("array '{}'", name);
        contents.add(std::string(name), [&] {
            return with_subject(about(subject, [&] { return open_member(archive, entry); }), subject);
        });
    }
    expect(count == 0 || !contents.arrays.empty() || !contents.unsupported.empty(),
           "is a zip archive without any .npy file");
    return contents;
}

void write_npz(OutputFile& file, const StoredArrays& arrays) {
    if (arrays.empty()) {  // libzip deletes an archive without members, so this is its end record alone
        file.write("PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv);
        return;
    }

    zip_error_t error{};
    std::string reason;
    std::exception_ptr failure;  // of reading an array or writing it, which happen when the archive is closed
    Archive archive = open_archive(make_zip_sink(file, &failure, error), ZIP_CREATE | ZIP_TRUNCATE, error, reason);
    if (!archive) file.fail_because(reason);
    const auto check = [&](bool succeeded) {
        if (failure) std::rethrow_exception(failure);
        if (!succeeded) file.fail_because(zip_strerror(archive.get()));
    };

    for (const auto& [name, array] : arrays) {
        require(name.find('\0') == std::string::npos, "a name in an .npz file cannot contain a zero byte");
        const std::string preamble = npy_preamble(array.dtype, array.shape);
        zip_source_t* source = make_zip_source(with_preamble(preamble, array), preamble.size() + array.nbytes(),
                                               &failure, *zip_get_error(archive.get()));
        check(source != nullptr);
        const zip_int64_t added = zip_file_add(archive.get(), (name + std::string(suffix)).c_str(), source, 0);
        if (added < 0) zip_source_free(source);
        check(added >= 0);

        const auto index = static_cast<zip_uint64_t>(added);
        constexpr zip_uint16_t first_day_of_1980 = 1 << 5 | 1;  // a fixed date: equal arrays give equal files
        check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
        check(zip_file_set_dostime(archive.get(), index, 0, first_day_of_1980, 0) == 0);
    }
    zip_t* closing = archive.release();  // a close that succeeds also frees it
    if (zip_close(closing) == 0) return;
    archive.reset(closing);
    check(false);
}

}  // namespace muster::formats
