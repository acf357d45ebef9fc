#include "formats/labels.hpp"

#include "formats/samples.hpp"
#include "support/errors.hpp"

namespace muster::formats {
namespace {

using namespace std::string_view_literals;
using ::testing::ElementsAre;
using testing::fails_with;

TEST(Labels, AreTheSameInEveryForm) {
    for (const std::string_view file : {
             "café\nox"sv,
             "\xef\xbb\xbf"
             "café\r\nox \r\n\r\n \r\n"sv,
             "café\rox\r"sv,
             "café\r\r\nox\r\r\n\x1a"sv,
             R"( ["caf\u00e9", "ox"])"sv,
             R"({"1": "ox", "0": "café"})"sv,
             R"({"0": ["n01", "café"], "1": ["n02", "ox"]})"sv,
             R"({"ox": 1, "café": 0})"sv,
             R"({"limit": [-Infinity, NaN, Infinity], "id2label": {"0": "café", "1": "ox"}})"sv,
             R"({"hidden_size": 8, "id2label": {"0": "café", "1": "ox"}})"sv,
         }) {
        EXPECT_THAT(parse_labels(bytes_of(file)), ElementsAre("café", "ox")) << file;
    }
}

TEST(Labels, KeepTheirIndexAcrossGaps) {
    EXPECT_THAT(parse_labels(bytes_of("[PAD]\n\nox\n")), ElementsAre("[PAD]", "", "ox"));
    EXPECT_THAT(parse_labels(bytes_of("<unk>\nox\n")), ElementsAre("<unk>", "ox"));
    EXPECT_EQ(parse_labels(bytes_of(R"({"10": "ten", "2": "two"})")).at(10), "ten");
}

TEST(Labels, MayBeNumbersInAConfig) {
    EXPECT_THAT(parse_labels(bytes_of(R"({"id2label": {"0": 1, "1": 0, "2": 5}})")), ElementsAre("1", "0", "5"));
}

TEST(Labels, RefuseWhatHoldsNone) {
    const auto parsing = [](std::string_view file) { return [=] { parse_labels(bytes_of(file)); }; };
    EXPECT_THAT(parsing("\n\n"), fails_with(ErrorCode::invalid_file, "no labels"));
    EXPECT_THAT(parsing("[\"cat\",\n\"dog"),
                fails_with(ErrorCode::invalid_file, "invalid JSON: parse error at line 2"));
    EXPECT_THAT(parsing(R"({"model_type": "vit"})"), fails_with(ErrorCode::invalid_file, "no id2label"));
    EXPECT_THAT(parsing(R"({"id2label": {"a": "x"}})"), fails_with(ErrorCode::invalid_file, "id2label whose key 'a'"));
    EXPECT_THAT(parsing(R"({"99999999999": "x"})"), fails_with(ErrorCode::invalid_file, "limit"));
    EXPECT_THAT(parsing("version https://git-lfs.github.com/spec/v1\n"),
                fails_with(ErrorCode::invalid_file, "Git LFS"));
    EXPECT_THAT(parsing("\n<!DOCTYPE html>\n<html>"), fails_with(ErrorCode::invalid_file, "is an HTML page"));
    EXPECT_THAT(parsing("\x93NUMPY\1\0"sv), fails_with(ErrorCode::invalid_file, "not a text file"));
}

TEST(Labels, InAnotherEncodingAreRefusedWithTheCause) {
    const auto parsing = [](std::string_view file) { return [=] { parse_labels(bytes_of(file)); }; };
    EXPECT_THAT(parsing("ox\r\ncaf\xe9\r\n"),
                fails_with(ErrorCode::invalid_file, "not UTF-8: line 2 has the byte 0xe9"));
    EXPECT_THAT(parsing("ox\n\xe9"), fails_with(ErrorCode::invalid_file, "not UTF-8: line 2"));
    EXPECT_THAT(parsing("\xff\xfeo\0x\0"sv), fails_with(ErrorCode::invalid_file, "UTF-16"));
    EXPECT_THAT(parsing("\0o\0x"sv), fails_with(ErrorCode::invalid_file, "UTF-16"));
}

TEST(Labels, SurviveDamage) {
    EXPECT_GT(count_refusals_of_damage(R"({"id2label": {"0": "cat", "1": ["n02", "dog"], "2": 7.5}})", parse_labels),
              50);
}

}  // namespace
}  // namespace muster::formats
