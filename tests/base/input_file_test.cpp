#include "sys/input_file.hpp"

#include "base/text.hpp"
#include "support/errors.hpp"
#include "support/temporary_folder.hpp"

namespace muster {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;

TEST(InputFile, NamesAFileThatCannotBeRead) {
    const testing::TemporaryFolder folder;
    EXPECT_THAT([&] { InputFile{folder.path() / "absent"}; }, fails_with(ErrorCode::io, "absent': No such file"));
    EXPECT_THAT([&] { InputFile{folder.path()}; }, fails_with(ErrorCode::io, "Is a directory"));
}

TEST(InputFile, OutlivesWhatLeavesItsBytesAlone) {
    const std::vector<std::function<void(const fs::path&)>> changes{
        [](const fs::path& path) { fs::remove(path); },
        [](const fs::path& path) { fs::rename(path, path.parent_path() / "moved"); },
        [](const fs::path& path) { fs::rename(path.parent_path() / "other", path); },
        [](const fs::path& path) { fs::create_hard_link(path, path.parent_path() / "link"); },
        [](const fs::path& path) { fs::permissions(path, fs::perms::owner_read); },
    };
    for (const auto& change : changes) {
        const testing::TemporaryFolder folder;
        folder.write("other", "xyz");
        const InputFile file(folder.write("data", "abc"));
        change(folder.path() / "data");
        EXPECT_EQ(as_text(file.read(1, 2)), "bc");
    }
}

TEST(InputFile, NoticesARewriteOfAnySizeThoughItsTimeIsPutBack) {
    for (const char* contents : {"", "a", "xyz", "abcd"}) {
        const testing::TemporaryFolder folder;
        const fs::path path = folder.write("data", "abc");
        const auto time = fs::last_write_time(path);
        const InputFile file(path);
        folder.write("data", contents);
        fs::last_write_time(path, time);
        EXPECT_THAT([&] { file.read_all(); }, fails_with(ErrorCode::invalid_file, "data' was rewritten"));
    }
}

TEST(InputFile, ReadsAheadInAnyOrderButNotPastTheEnd) {
    std::string text;
    for (int i = 0; text.size() < 3 * ReadAhead::capacity; ++i) text += std::to_string(i);
    const testing::TemporaryFolder folder;
    const InputFile file(folder.write("data", text));
    ReadAhead ahead(file);
    for (const size_t offset : {size_t{5}, ReadAhead::capacity, size_t{0}, text.size() - 10}) {
        EXPECT_EQ(as_text(ahead.view(offset, 10)), text.substr(offset, 10));
    }
    EXPECT_THAT([&] { ahead.view(text.size() - 9, 10); }, fails_with(ErrorCode::invalid_file, "is truncated"));
}

}  // namespace
}  // namespace muster
