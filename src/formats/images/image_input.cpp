#include "formats/images/image_input.hpp"

namespace muster::formats {
namespace {

constexpr int64_t max_batch_size = 1 << 16;

bool counts_channels(const Dimension& axis) { return axis.size == 1 || axis.size == 3; }

/// Where the channels are among three axes; nothing if neither end can be them.
std::optional<ChannelAxis> find_channels(std::span<const Dimension> axes, bool may_be_symbolic) {
    if (axes[0].size == 3) return ChannelAxis::first;
    if (axes[2].size == 3) return ChannelAxis::last;
    if (counts_channels(axes[0])) return ChannelAxis::first;
    if (counts_channels(axes[2])) return ChannelAxis::last;
    if (may_be_symbolic && !axes[0].size) return ChannelAxis::first;
    return std::nullopt;
}

[[noreturn]] void refuse(const ValueInfo& input, std::string_view reason) {
    fail(ErrorCode::invalid_argument, "input '{}' is {}, which cannot take images: {}", input.name, describe(input),
         reason);
}

}  // namespace

ImageInput ImageInput::of(const ValueInfo& input) {
    ImageInput result{.dtype = input.dtype.value_or(DType::f32), .has_batch_axis = true};
    if (!is_float(result.dtype) && result.dtype != DType::u8) refuse(input, "they need a float type or uint8");
    if (!input.shape) return result;

    const std::span<const Dimension> all = *input.shape;
    if (all.size() != 3 && all.size() != 4) refuse(input, "they need 3 or 4 axes");
    const std::span<const Dimension> axes = all.last(3);
    if (const std::optional<ChannelAxis> found = find_channels(axes, all.size() == 4)) {
        result.channel_axis = *found;
        result.channels = axes[*found == ChannelAxis::first ? 0 : 2].size == 1 ? 1 : 3;
        result.has_batch_axis = all.size() == 4;
    } else if (all.size() == 3 && axes[1].size && axes[2].size) {  // [batch, height, width], as in Keras's MNIST
        result.channel_axis = ChannelAxis::none;
        result.channels = 1;
    } else {
        refuse(input, "they have 1 or 3 channels");
    }

    result.batch_size = result.has_batch_axis ? all[0].size : 1;
    if (result.batch_size.value_or(1) < 1 || result.batch_size > max_batch_size) {
        refuse(input, fmt::format("a batch has 1 to {}", max_batch_size));
    }

    const size_t height_axis = result.channel_axis == ChannelAxis::last ? 0 : 1;
    result.height = axes[height_axis].size;
    result.width = axes[height_axis + 1].size;
    const Extent least = result.size_or({1, 1});
    if (least.height < 1 || least.width < 1 || least.height > max_pixels / least.width) {
        refuse(input, fmt::format("they have 1 to {} pixels", max_pixels));
    }
    return result;
}

Shape ImageInput::shape_for(Extent size) const {
    Shape shape{size.height, size.width};
    if (channel_axis != ChannelAxis::none) shape.insert(channel_axis == ChannelAxis::first ? 0 : 2, channels);
    if (has_batch_axis) shape.insert(0, 1);
    return shape;
}

}  // namespace muster::formats
