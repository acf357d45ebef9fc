#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/elements.hpp"
#include "base/integers.hpp"
#include "hal/device_info.hpp"
#include "muster/dtype.hpp"

namespace muster::gpu {

// The dialect's names. A file in source/ starts with the structs that it shares with its planner, which includes it;
// the rest is under `#ifdef KERNEL`. Fields are 64 bits wide or come in such groups, so that every compiler lays them
// out alike.
using i64 = std::int64_t;
using u64 = std::uint64_t;
using u32 = std::uint32_t;
using Word = std::uint64_t;

#define STRUCT(name) struct name
#define CONSTANT(name, value) inline constexpr int name = value
#define INDEX(name) i64 name

/// The size of group that kernels get wherever the device allows it.
inline constexpr int most_items = 256;

/// The dtypes in which the operands of a kernel lie in memory. It computes half floats in f32.
struct StoredTypes {
    DType data;  ///< of what is multiplied or normalised
    DType result = data;
    DType bias = result;
    DType residual = result;

    DType computed() const { return is_half_float(data) ? DType::f32 : data; }
};

/// Puts together the text of one kernel. It must not depend on a shape, or on any number among the attributes.
class Source {
public:
    /// `name` is that of the file with the kernel, and of the kernel in it. The file comes last in the text.
    explicit Source(std::string_view name);

    /// Definitions come before all files.
    Source& define(std::string_view name, std::string_view value);
    Source& define(std::string_view name, int64_t value);

    /// Adds source/FILE.cl, unless it is there already.
    Source& include(std::string_view file);

    /// Likewise, with f32 or f64 in place of each "Real".
    Source& include_for(DType real, std::string_view file);

    /// Adds elements.cl, whose T is f32, f64, or Word for any integer.
    Source& compute_in(DType dtype);

    /// Adds stored.cl as well. For int32, T is u32.
    Source& compute_for(const StoredTypes& types);

    /// What stored.cl needs for half floats, whether or not there are any. It must come before that file.
    Source& define_dtypes(const StoredTypes& types);

    /// Gives each group `shared_elements` of T and `shared_indices`, if there are to be any.
    Source& share(int64_t elements, int64_t indices = 0);

    /// Adds the type f64, and its maths.
    Source& use_f64();

    Source& append(std::string_view text);

    bool uses_f64() const { return uses_f64_; }
    std::string entry() const { return "muster_" + name_; }
    std::string text(hal::Language language, int index_bits) const;

private:
    bool is_new(std::string file);

    std::string name_;
    std::string definitions_;
    std::string body_;
    std::vector<std::string> files_;
    bool uses_f64_ = false;
};

/// "f32" or "f64".
const char* real_name(DType real);

/// A float parameter, as the kernels' `scalar` reads it.
u64 scalar_bits(DType real, double value);

/// The dtype that moves elements of this one unchanged. Four bytes, the common size, have a text to themselves.
DType bits_dtype(DType dtype);

}  // namespace muster::gpu
