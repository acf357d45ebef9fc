#include "base/text.hpp"

#include <gtest/gtest.h>

namespace muster {
namespace {

TEST(Printable, EscapesWhatSteersATerminalOrReordersALine) {
    EXPECT_EQ(printable("a\n\t\x1b\x7f"), R"(a\n\t\x1b\x7f)");
    EXPECT_EQ(printable("\xc2\x9b|\xc2\x85|\x9b|\xe2\x80"), "\\u009b|\\u0085|\\x9b|\xe2\\x80");
    EXPECT_EQ(printable("\xe2\x80\xae\xe2\x80\xac\xe2\x81\xa7\xe2\x81\xa9\xd8\x9c\xe2\x80\x8f\xe2\x80\xa8"),
              "\\u202e\\u202c\\u2067\\u2069\\u061c\\u200f\\u2028");
}

TEST(Printable, LeavesOtherTextAlone) {
    for (const char* text : {"größe ś 模型 שלום 🐈 … \\", "caf\xe9.png"}) EXPECT_EQ(printable(text), text);
}

}  // namespace
}  // namespace muster
