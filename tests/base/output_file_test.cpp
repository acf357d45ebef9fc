#include "sys/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "support/errors.hpp"
#include "support/temporary_folder.hpp"
#include "sys/system_files.hpp"

namespace muster {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;

std::ptrdiff_t files_in(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST(OutputFile, ReplacesTheOldFileOnlyOnCommitAndKeepsItsPermissions) {
    const testing::TemporaryFolder folder;
    const fs::path path = folder.write("out", "old");
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    OutputFile file(path);
    file.write("new");
    EXPECT_EQ(read_system_file(path), "old");
    file.commit();
    EXPECT_EQ(read_system_file(path), "new");
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(files_in(folder.path()), 1);
}

TEST(OutputFile, OfSeveralOffersTheFirstStays) {
    const testing::TemporaryFolder folder;
    const fs::path path = folder.path() / "out";
    for (const char* contents : {"first", "second"}) {
        OutputFile file(path);
        file.write(contents);
        file.offer();
    }
    EXPECT_EQ(read_system_file(path), "first");
    EXPECT_EQ(files_in(folder.path()), 1);
}

TEST(OutputFile, LeavesNothingBehindWhenTheDiskIsFull) {
    const testing::TemporaryFolder folder;
    const fs::path path = folder.write("out", "old");
    rlimit usual{};
    ::getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{4, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    ::setrlimit(RLIMIT_FSIZE, &small);
    std::string message;
    try {
        OutputFile(path).write("more than four bytes");
    } catch (const Error& error) {
        message = error.what();
    }
    ::setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);

    EXPECT_THAT(message, ::testing::HasSubstr("out': File too large"));
    EXPECT_EQ(read_system_file(path), "old");
    EXPECT_EQ(files_in(folder.path()), 1);
}

TEST(OutputFile, RemovesTheStagingFilesThatNobodyWritesAnyMore) {
    const testing::TemporaryFolder folder;
    const std::string dead = ".muster-2000000000-";  // beyond Linux's process ids
    const std::string alive = ".muster-" + std::to_string(::getppid()) + "-";
    const fs::path abandoned = folder.write(dead + "0.part", "x");
    const fs::path of_a_reused_id = folder.write(alive + "0.part", "x");
    fs::last_write_time(of_a_reused_id, fs::file_time_type::clock::now() - std::chrono::hours(1));
    const fs::path just_begun = folder.write(alive + "1.part", "x");
    const fs::path in_another_container = folder.write(dead + "1.part", "x");
    const int held = ::open(in_another_container.c_str(), O_WRONLY);
    ASSERT_EQ(::flock(held, LOCK_EX), 0);
    const fs::path download = folder.write("film.part", "x");

    OutputFile(folder.path() / "out").commit();
    ::close(held);
    for (const fs::path& gone : {abandoned, of_a_reused_id}) EXPECT_FALSE(fs::exists(gone)) << gone;
    for (const fs::path& kept : {just_begun, in_another_container, download}) EXPECT_TRUE(fs::exists(kept)) << kept;
}

TEST(OutputFile, WritesThroughASymbolicLink) {
    const testing::TemporaryFolder folder;
    fs::create_symlink("target", folder.path() / "link");
    OutputFile file(folder.path() / "link");
    file.write("new");
    file.commit();
    EXPECT_TRUE(fs::is_symlink(folder.path() / "link"));
    EXPECT_EQ(read_system_file(folder.path() / "target"), "new");
}

TEST(OutputFile, RefusesWhatIsNoRegularFile) {
    const testing::TemporaryFolder folder;
    ASSERT_EQ(::mkfifo((folder.path() / "pipe").c_str(), 0600), 0);
    EXPECT_THAT([&] { OutputFile{folder.path() / "pipe"}; }, fails_with(ErrorCode::io, "not a regular file"));
    EXPECT_THAT([&] { OutputFile{folder.path()}; }, fails_with(ErrorCode::io, "is a folder"));
    EXPECT_THAT([&] { OutputFile{folder.path() / "absent/out"}; }, fails_with(ErrorCode::io, "No such file"));
}

}  // namespace
}  // namespace muster
