// Clang and GCC spell this function's symbol differently in fmt 9, so a library that GCC built lacks it for Clang.

#include <fmt/format.h>

#if defined(__clang__) && FMT_VERSION / 10000 == 9
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif
