#pragma once

#include <cstdint>
#include <optional>

#include "formats/images/image.hpp"
#include "muster/value_info.hpp"

namespace muster::formats {

enum class ChannelAxis : std::uint8_t { first, last, none };

/// How a model's input wants its images. The default is float32 [3, height, width] of any size.
struct ImageInput {
    DType dtype = DType::f32;
    int channels = 3;
    ChannelAxis channel_axis = ChannelAxis::first;
    bool has_batch_axis = false;
    std::optional<int64_t> batch_size;
    std::optional<int64_t> height;
    std::optional<int64_t> width;

    /// Works it out from the declared shape. Throws if the input cannot take images.
    static ImageInput of(const ValueInfo& input);

    /// The size of an image that would otherwise be `natural`.
    Extent size_or(Extent natural) const { return {height.value_or(natural.height), width.value_or(natural.width)}; }

    /// The shape of one image.
    Shape shape_for(Extent size) const;
};

}  // namespace muster::formats
