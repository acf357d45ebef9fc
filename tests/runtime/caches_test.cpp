// The disk cache, the kernel cache over it, and the trimming of idle allocators.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "base/error.hpp"
#include "hal/launch.hpp"
#include "mocks/driver.hpp"
#include "runtime/allocator.hpp"
#include "runtime/idle_trim.hpp"
#include "runtime/kernel_cache.hpp"
#include "support/errors.hpp"
#include "support/temporary_folder.hpp"
#include "sys/disk_cache.hpp"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Sets a variable, or unsets it for null, until the end of a scope.
class Variable {
public:
    Variable(const char* name, const char* value) : name_(name) {
        if (const char* old = std::getenv(name)) old_ = old;
        set(value);
    }
    ~Variable() { set(old_ ? old_->c_str() : nullptr); }

private:
    void set(const char* value) { value != nullptr ? ::setenv(name_, value, 1) : ::unsetenv(name_); }

    const char* name_;
    std::optional<std::string> old_;
};

class Caches : public ::testing::Test {
protected:
    std::vector<fs::path> files() const {
        std::vector<fs::path> all;
        for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
            if (entry.is_regular_file()) all.push_back(entry.path());
        }
        return all;
    }

    testing::TemporaryFolder folder;
    Variable location{"MUSTER_CACHE_DIR", folder.path().c_str()};
};

TEST_F(Caches, AnEntryIsFoundByItsWholeKey) {
    const std::string value("bytes\n\0\xff", 8);
    DiskCache("a", 1000).store("key\n", value);
    EXPECT_EQ(DiskCache("a", 1000).find("key\n"), value);
    EXPECT_EQ(DiskCache("a", 1000).find("key"), std::nullopt);
    EXPECT_EQ(DiskCache("b", 1000).find("key\n"), std::nullopt);
}

TEST_F(Caches, TheFormatOfVersionOneIsRead) {
    folder.write("a/af63e64c8601fd8a.entry", "muster-cache 1 1 1 af63eb4c86020609\nkv");
    EXPECT_EQ(DiskCache("a", 1000).find("k"), "v");
    fs::copy("tests/released/cache-0.1.0", folder.path(), fs::copy_options::recursive);
    EXPECT_THAT(DiskCache("calibration", 1000).find("rates 1\n0.1.0 AVX2\ncpu \nAMD EPYC\ncpu\n2 units").value_or(""),
                ::testing::StartsWith("56629171824.01592 "));
}

TEST_F(Caches, ADamagedEntryIsAbsent) {
    const DiskCache cache("a", 1000);
    cache.store("key", "value");
    const fs::path path = files().at(0);
    std::string whole;
    std::getline(std::ifstream(path), whole, '\0');
    for (size_t position = 0; position < whole.size(); ++position) {
        std::string changed = whole;
        changed[position] ^= 1;
        for (const std::string& damaged : {changed, whole.substr(0, position)}) {
            std::ofstream(path) << damaged;
            EXPECT_EQ(cache.find("key"), std::nullopt) << damaged;
        }
    }
    cache.store("key", "value");
    EXPECT_EQ(cache.find("key"), "value");
}

TEST_F(Caches, TheLeastRecentlyUsedEntriesMakeRoom) {
    const DiskCache cache("a", 2500);
    const std::string value(1000, 'x');
    cache.store("used", value);
    cache.store("unused", value);
    for (const fs::path& file : files()) fs::last_write_time(file, fs::file_time_type::clock::now() - 1h);
    cache.find("used");
    cache.store("new", value);
    EXPECT_EQ(cache.find("unused"), std::nullopt);
    EXPECT_TRUE(cache.find("used") && cache.find("new"));
}

TEST_F(Caches, ProcessesThatWriteAtOnceLeaveWholeEntries) {
    const auto only_sees_whole_values = [](char letter) {
        const DiskCache cache("a", 1 << 20);
        for (int round = 0; round < 20; ++round) {
            cache.store("key", std::string(50'000, letter));
            const std::string found = cache.find("key").value_or("lost");
            if (found != std::string(50'000, found[0])) return false;
        }
        return true;
    };
    const pid_t child = ::fork();
    if (child == 0) ::_exit(only_sees_whole_values('c') ? 0 : 1);
    EXPECT_TRUE(only_sees_whole_values('p'));
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(files().size(), 1U);
}

TEST_F(Caches, TheFolderFollowsXdgAndMayBeMissing) {
    const Variable unset("MUSTER_CACHE_DIR", nullptr);
    const auto is_kept = [](const char* cache_home, const fs::path& home) {
        const Variable xdg("XDG_CACHE_HOME", cache_home);
        const Variable user("HOME", home.c_str());
        DiskCache("a", 1000).store("key", "value");
        return DiskCache("a", 1000).find("key").has_value();
    };
    EXPECT_FALSE(is_kept(nullptr, folder.path() / "absent"));
    EXPECT_FALSE(is_kept(folder.write("a file", "").c_str(), folder.path()));
    EXPECT_TRUE(is_kept((folder.path() / "xdg").c_str(), ""));
    EXPECT_TRUE(is_kept("relative", folder.path()));
    EXPECT_TRUE(fs::exists(folder.path() / "xdg/muster/a") && fs::exists(folder.path() / ".cache/muster/a"));
}

/// Its binaries are the source, marked with a build number that it may not show in its identity.
struct Compiler final : hal::Device {
    struct Loaded final : hal::Function {
        int max_group_size() const override { return 1; }
    };

    void* allocate(size_t /*bytes*/) override { return nullptr; }
    void release(void* /*buffer*/, size_t /*bytes*/) noexcept override {}
    std::unique_ptr<hal::Queue> create_queue() override { return nullptr; }
    std::string compiler_identity() override { return identity; }
    std::string compile(const std::string& source, const std::string& /*entry*/) override { return build + source; }
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& /*entry*/) override {
        if (!binary.starts_with(build)) fail(ErrorCode::device_error, "a binary of another build");
        return std::make_shared<Loaded>();
    }

    std::string identity = "card, driver 1";
    std::string build = "1";
};

TEST_F(Caches, AKernelIsCompiledOnceForEachSourceAndCompiler) {
    Compiler device;
    const auto compiles_in_a_new_process = [&](const char* source) {
        KernelCache cache(device);
        std::vector<std::jthread> threads;
        for (int i = 0; i < 4; ++i)
            threads.emplace_back([&] { EXPECT_EQ(cache.load(source, "f"), cache.load(source, "f")); });
        threads.clear();
        return cache.compiles();
    };
    EXPECT_EQ(compiles_in_a_new_process("a"), 1U);
    EXPECT_EQ(compiles_in_a_new_process("a"), 0U);
    EXPECT_EQ(compiles_in_a_new_process("b"), 1U);
    device.identity = "card, driver 2";
    EXPECT_EQ(compiles_in_a_new_process("a"), 1U);
    device.build = "2";
    EXPECT_EQ(compiles_in_a_new_process("a"), 1U);
    EXPECT_EQ(compiles_in_a_new_process("a"), 0U);
}

class IdleTrim : public ::testing::Test {
protected:
    ~IdleTrim() override { set_idle_trim(10s); }

    bool comes_down_to(std::uint64_t reserved) const {
        for (int tries = 0; tries < 30'000 && allocator.stats().reserved != reserved; ++tries)
            std::this_thread::sleep_for(1ms);
        return allocator.stats().reserved == reserved;
    }

    testing::MockState gpu;
    testing::MockDevice device{gpu};
    testing::MockQueue queue;
    CachingAllocator allocator{device, {"gpu:0"}};
};

TEST_F(IdleTrim, ReleasesCachedBlocksEachTimeAndKeepsThoseInUse) {
    const Block weights = allocator.allocate(1024, queue);
    for (int round = 0; round < 3; ++round) {
        set_idle_trim(round == 1 ? std::nullopt : std::optional(1h));
        allocator.allocate(4096, queue);
        std::this_thread::sleep_for(5ms);
        EXPECT_EQ(allocator.stats().reserved, 5120U);
        set_idle_trim(1ms);
        EXPECT_TRUE(comes_down_to(1024));
    }
}

TEST_F(IdleTrim, EachUseOfABlockStartsItsOwnWaitAnew) {
    allocator.allocate(1 << 20, queue);
    allocator.allocate(4096, queue);
    const auto after_the_peak = std::chrono::steady_clock::now();
    std::this_thread::sleep_for(1ms);
    allocator.allocate(4096, queue);
    EXPECT_GT(allocator.trim_unused_since(after_the_peak), after_the_peak);
    EXPECT_EQ(allocator.stats().reserved, 4096U);
    EXPECT_EQ(allocator.trim_unused_since(std::chrono::steady_clock::now()), std::nullopt);
    EXPECT_EQ(allocator.stats().reserved, 0U);
}

}  // namespace
}  // namespace muster::runtime
