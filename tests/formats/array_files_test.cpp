// Agreement with NumPy and safetensors themselves is tested in tests/python.

#include "formats/array_files.hpp"

#include <algorithm>
#include <csignal>

#include "formats/array_formats.hpp"
#include "formats/samples.hpp"
#include "support/errors.hpp"
#include "support/temporary_folder.hpp"
#include "sys/interrupts.hpp"

namespace muster::formats {
namespace {

using namespace std::string_literals;
using testing::fails_with;

std::string npy_file(const std::string& header, const std::string& data = "") {
    return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string safetensors_file(const std::string& header, const std::string& data = "") {
    return static_cast<char>(header.size()) + std::string(7, '\0') + header + data;
}

std::shared_ptr<const InputFile> file_of(Bytes bytes) {
    return std::make_shared<const InputFile>(std::vector(bytes.begin(), bytes.end()));
}

NamedArrays read_all(const ArrayFile& file) {
    NamedArrays arrays;
    for (const auto& [name, array] : file.arrays) arrays.emplace(name, array.read());
    return arrays;
}

Array read_npy(Bytes bytes) { return open_npy(reader_of(file_of(bytes)), bytes.size()).read(); }
NamedArrays read_npz(Bytes bytes) { return read_all(open_npz(file_of(bytes))); }
NamedArrays read_safetensors(Bytes bytes) { return read_all(open_safetensors(file_of(bytes))); }

std::string written_as(const std::string& name, const NamedViews& arrays) {
    const testing::TemporaryFolder folder;
    write_arrays(folder.path() / name, arrays);
    const InputFile file(folder.path() / name);
    return std::string(as_text(file.read_all()));
}

NamedViews samples() {
    return {{"a/b", {DType::u8, {3}, bytes_of("abc")}},
            {"empty", {DType::f32, {2, 0}, {}}},
            {"scalar", {DType::i64, {}, bytes_of("12345678")}}};
}

TEST(ArrayFiles, KeepNamesScalarsAndEmptyArrays) {
    const testing::TemporaryFolder folder;
    for (const char* name : {"out.npz", "out.SAFETENSORS"}) {
        write_arrays(folder.path() / name, samples());
        const NamedArrays arrays = read_arrays(folder.path() / name);
        ASSERT_EQ(arrays.size(), 3);
        for (const auto& [key, view] : samples()) {
            EXPECT_EQ(arrays.at(key).dtype, view.dtype);
            EXPECT_EQ(arrays.at(key).shape, view.shape);
            EXPECT_EQ(as_text(arrays.at(key).bytes), as_text(view.bytes));
        }
        write_arrays(folder.path() / name, {});
        EXPECT_TRUE(read_arrays(folder.path() / name).empty());
    }
}

TEST(ArrayFiles, GiveRowsInAnyOrder) {
    const testing::TemporaryFolder folder;
    for (const char* name : {"x.npy", "x.npz", "x.safetensors"}) {
        write_arrays(folder.path() / name, {{"x", {DType::u16, {4, 1}, bytes_of("aAbBcCdD")}}});
        const StoredArray array = open_arrays(folder.path() / name).arrays.begin()->second;
        EXPECT_EQ(as_text(array.read_rows({2, 4}).bytes), "cCdD");
        EXPECT_EQ(as_text(array.read_rows({1, 2}).bytes), "bB");
        EXPECT_EQ(array.read_rows({0, 3}).shape, (Shape{3, 1}));
    }
}

TEST(ArrayFiles, SayThatTheyWereRewrittenSinceTheyWereOpened) {
    const testing::TemporaryFolder folder;
    const std::string elements(4 * ReadAhead::capacity, 'a');
    for (const char* name : {"x.npy", "x.npz", "x.safetensors"}) {
        write_arrays(folder.path() / name, {{"x", {DType::u8, {std::ssize(elements)}, bytes_of(elements)}}});
        const StoredArray array = open_arrays(folder.path() / name).arrays.begin()->second;
        std::filesystem::resize_file(folder.path() / name, 0);
        EXPECT_THAT([&] { array.read(); }, fails_with(ErrorCode::invalid_file, name + "' was rewritten"s));
    }
}

TEST(ArrayFiles, LeaveNothingWhenAnInterruptEndsTheWriting) {
    const testing::TemporaryFolder folder;
    static volatile std::sig_atomic_t deliveries = 0;
    const auto usual = std::signal(SIGTERM, [](int) { deliveries = deliveries + 1; });
    const StoredArray interrupting{DType::u8, {3}, [](std::uint64_t, std::span<std::byte>) {
                                       std::raise(SIGTERM);
                                       DeferredInterrupts::check();
                                   }};
    for (const char* name : {"x.npy", "x.npz", "x.safetensors"}) {
        deliveries = 0;
        {
            const DeferredInterrupts deferred;
            EXPECT_THAT([&] { write_stored_arrays(folder.path() / name, {{"x", interrupting}}); },
                        fails_with(ErrorCode::cancelled, "interrupted"));
            EXPECT_TRUE(deliveries == 0);
        }
        EXPECT_TRUE(deliveries == 1);
        EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
    }
    std::signal(SIGTERM, usual);
}

TEST(ArrayFiles, GiveNumPyBFloat16AsFloat32) {
    const Array array = read_npy(bytes_of(written_as("out.npy", {{"", {DType::bf16, {1}, bytes_of("\xc0\x3f")}}})));
    EXPECT_EQ(array.dtype, DType::f32);
    EXPECT_EQ(as_text(array.bytes), "\0\0\xc0\x3f"s);
}

TEST(ArrayFiles, SayWhatAFileIsInstead) {
    const testing::TemporaryFolder folder;
    EXPECT_THAT([&] { read_arrays(folder.write("x.npy", "version https://git-lfs.github.com/spec/v1")); },
                fails_with(ErrorCode::invalid_file, "x.npy' is a Git LFS pointer"));
    EXPECT_THAT([&] { read_arrays(folder.write("x.npy", "")); }, fails_with(ErrorCode::invalid_file, "an empty file"));
    EXPECT_THAT([&] { write_arrays(folder.path() / "x.npy", samples()); }, testing::is_refused("3 tensors"));
}

TEST(ArrayFiles, SurviveDamage) {
    const std::string npy = written_as("x.npy", {{"", {DType::u16, {2, 1}, bytes_of("abcd")}}});
    const std::string npz = written_as("x.npz", samples());
    const std::string safetensors = written_as("x.safetensors", samples());
    EXPECT_GT(count_refusals_of_damage(npy, [](Bytes bytes) { read_npy(bytes); }), npy.size());
    EXPECT_GT(count_refusals_of_damage(npz, read_npz), npz.size());
    EXPECT_GT(count_refusals_of_damage(safetensors, read_safetensors), safetensors.size());
}

TEST(Npy, ReadsHeadersOfPython2AndOtherWriters) {
    const Array array =
        read_npy(bytes_of(npy_file(R"({"shape":(2L,2L),"fortran_order":True,"descr":">u2"})", "aAbBcCdD")));
    EXPECT_EQ(array.shape, (Shape{2, 2}));
    EXPECT_EQ(as_text(array.bytes), "AaCcBbDd");
}

TEST(Npy, RefusesAHugeClaimWithoutAllocating) {
    const auto reading = [](const std::string& shape) {
        return [=] { read_npy(bytes_of(npy_file("{'descr':'<f8','fortran_order':False,'shape':" + shape + "}"))); };
    };
    EXPECT_THAT(reading("(1000000, 1000000)"), fails_with(ErrorCode::invalid_file, "takes 8000000000000 bytes"));
    EXPECT_THAT(reading("(4294967296, 4294967296)"), fails_with(ErrorCode::invalid_file, "too many elements"));
    EXPECT_THAT(reading("(1,1,1,1,1,1,1,1,1,1,1,1,1)"), fails_with(ErrorCode::invalid_file, "rank 13"));
    EXPECT_THAT(reading("(-1,)"), fails_with(ErrorCode::invalid_file, "not a list of sizes"));
}

TEST(Npz, NoticesAChangedElement) {
    std::string file = written_as("x.npz", samples());
    file[file.find("12345678")] = '0';
    EXPECT_THAT([&] { read_npz(bytes_of(file)); }, fails_with(ErrorCode::invalid_file, "array 'scalar' is damaged"));
}

TEST(Safetensors, ReadsUnpaddedHeadersAndMisalignedTensors) {
    const NamedArrays arrays = read_safetensors(
        bytes_of(safetensors_file(R"({"b":{"dtype":"I16","shape":[1],"data_offsets":[1,3]},"__metadata__":null,)"
                                  R"("a":{"data_offsets":[0,1],"shape":[],"dtype":"BOOL"}})",
                                  "\1xy")));
    EXPECT_EQ(arrays.size(), 2);
    EXPECT_EQ(as_text(arrays.at("b").bytes), "xy");
}

TEST(Safetensors, AreRecognisedWhateverTheirLengthSpellsAndWithBlanksFirst) {
    std::string header = R"( {"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
    header.resize(0x2a4949, ' ');  // "II*", as a TIFF image begins
    EXPECT_EQ(as_text(open_arrays(file_of(bytes_of("II*\0\0\0\0\0"s + header + "x"))).arrays.at("a").read().bytes),
              "x");
}

TEST(Safetensors, RefusesClaimsBeyondTheFile) {
    const auto reading = [](const std::string& header) {
        return [=] { read_safetensors(bytes_of(safetensors_file(header, "x"))); };
    };
    const std::string one_byte = R"({"dtype":"U8","shape":[1],"data_offsets":[0,1]})";
    EXPECT_THAT(reading(R"({"a":)" + one_byte + R"(,"b":)" + one_byte + "}"),
                fails_with(ErrorCode::invalid_file, "overlap"));
    EXPECT_THAT(reading(R"({"a":{"dtype":"U8","shape":[9000000000],"data_offsets":[0,9000000000]}})"),
                fails_with(ErrorCode::invalid_file, "tensor 'a' is truncated"));
    EXPECT_THAT(reading(R"({"a":)" + std::string(100, '[')), fails_with(ErrorCode::invalid_file, "nested"));
}

}  // namespace
}  // namespace muster::formats
