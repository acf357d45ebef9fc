#include "drivers/cuda_like/libraries/search.hpp"

#include <gmock/gmock.h>

namespace muster::cuda_like {
namespace {

using namespace ::testing;

LibraryScan scan(const std::vector<std::pair<int, std::string>>& files) {
    std::string list = "7f00-7f10 rw-p 00000000 00:00 0 \n7f10-7f20 rw-p 00000000 00:00 0      [heap]\nnonsense /x\n";
    for (const auto& [inode, path] : files) {
        for (const char* permissions : {"r--p", "r-xp"}) {
            list += std::string("7f20-7f30 ") + permissions + " 00001000 fd:01 " + std::to_string(inode) + "     " +
                    path + '\n';
        }
    }
    return scan_libraries(parse_mappings(list));
}

TEST(LibraryScan, FindsTwoFilesOfOneFamilyAndMajorVersionWhateverTheirPaths) {
    const LibraryScan found =
        scan({{1, "/z/with spaces/libcusparse.so.12.5.1"}, {2, "/a/libcusparse.so.12 (deleted)"}});
    ASSERT_THAT(found.conflicts, SizeIs(1));
    EXPECT_EQ(found.conflicts[0].family, "libcusparse");
    EXPECT_THAT(found.conflicts[0].paths, ElementsAre("/a/libcusparse.so.12", "/z/with spaces/libcusparse.so.12.5.1"));
    EXPECT_THAT(found.conflicts[0].advice, HasSubstr("LD_LIBRARY_PATH"));
    EXPECT_THAT(found.warnings, IsEmpty());
}

TEST(LibraryScan, WatchesEachOfTheEightFamiliesAndNoOther) {
    for (const std::string family : {"libcuda", "libcudart", "libcublas", "libcublasLt", "libcusparse", "libcusolver",
                                     "libnvJitLink", "libnvrtc"}) {
        EXPECT_THAT(scan({{1, "/a/" + family + ".so.13"}, {2, "/b/" + family + ".so.13"}}).conflicts,
                    ElementsAre(Field(&hal::Conflict::family, family)));
    }
    EXPECT_THAT(scan({{1, "/a/libcublas.so.13"},
                      {2, "/a/libcublasLt.so.13"},
                      {3, "/a/libnvrtc.so.13"},
                      {4, "/a/libnvrtc-builtins.so.13.0"},
                      {5, "/a/libz.so.1"},
                      {6, "/b/libz.so.1"},
                      {7, "/libcublas.so.13/notes"}})
                    .conflicts,
                IsEmpty());
}

TEST(LibraryScan, TakesOneFileUnderTwoNamesForOne) {
    EXPECT_THAT(scan({{1, "/a/libcublas.so.13"}, {1, "/b/libcublas.so.13"}}).conflicts, IsEmpty());
}

TEST(LibraryScan, OnlyWarnsOfDifferentMajorVersions) {
    const LibraryScan found = scan({{1, "/a/libcudart.so.12.4"}, {2, "/b/libcudart.so.13"}});
    EXPECT_THAT(found.conflicts, IsEmpty());
    EXPECT_THAT(found.warnings, ElementsAre(HasSubstr("/a/libcudart.so.12.4 and /b/libcudart.so.13")));
}

TEST(LibraryScan, KnowsThatDriversAreNamedForTheirReleaseAndThatWslsComesInTwoParts) {
    EXPECT_THAT(scan({{1, "/a/libcuda.so.535.54"}, {2, "/compat/libcuda.so.580.65"}}).conflicts, SizeIs(1));
    EXPECT_THAT(
        scan({{1, "/usr/lib/wsl/lib/libcuda.so.1"}, {2, "/usr/lib/wsl/drivers/nv.inf/libcuda.so.1.1"}}).conflicts,
        IsEmpty());
}

TEST(LibraryScan, FindsNothingWhereMappingsCannotBeRead) {
    EXPECT_THAT(scan_libraries(parse_mappings("")).conflicts, IsEmpty());
}

}  // namespace
}  // namespace muster::cuda_like
