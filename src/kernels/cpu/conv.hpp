#pragma once

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/geometry.hpp"

namespace muster::cpu {

/// A convolution whose image, residual and result are dense and channels-last. The weight is as it came.
struct Convolution {
    Planner& planner;
    Geometry geometry;
    int64_t groups;
    op::Formula activation;
    Operand image;
    Operand weight;
    Operand bias;
    Operand residual;
    Operand result;

    int threads() const { return planner.options().threads; }
    int64_t output_channels() const { return result.shape()[1]; }
};

/// The weight as [output channels, input channels, taps].
Operand with_flat_taps(Planner& planner, Operand weight);

/// Packs each group's weights into panels whose rows run through the taps, and within a tap through the channels.
template <class T>
Operand pack_conv_weights(Planner& planner, Operand weight, int64_t groups, const Gemm<T>& gemm);

/// As [taps, channels].
Operand pack_depthwise_weights(Planner& planner, const Operand& weight);

/// For one input and one output channel per group.
void plan_depthwise(const Convolution& conv);

/// For groups of a few channels each.
void plan_narrow_groups(const Convolution& conv);

/// The side of the output tile with which Winograd's algorithm is quickest, or 0 where it does not apply or pay.
int64_t choose_winograd_tile(const Convolution& conv);
void plan_winograd(const Convolution& conv, int64_t tile);

/// A dilated convolution is a plain one on each of the images that every n-th pixel makes. Plans nothing, and returns
/// false, unless Winograd's algorithm pays on those.
bool plan_winograd_on_phases(const Convolution& conv);

/// Of all the taps of all windows, those that are not in the padding.
double share_inside(const Geometry& geometry);

/// Multiplies each tap's weights only with the pixels that it meets inside the image. For one group in f32.
void plan_tap_by_tap(const Convolution& conv);

}  // namespace muster::cpu
