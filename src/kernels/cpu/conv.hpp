#pragma once

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/geometry.hpp"

namespace muster::cpu {

/// A convolution whose image, residual and result are channels-last, and at first dense. The weight is as it came.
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
    bool is_intermediate = false;  ///< as in Request

    int threads() const { return planner.options().threads; }
    int64_t output_channels() const { return result.shape()[1]; }

    /// From one pixel of the result to the next.
    int64_t result_stride() const { return result.layout.strides[-1]; }

    /// For a kernel that takes any such stride, before it is planned. A residual would have to have the same.
    void allow_gaps() {
        if (!residual && !is_intermediate) result = planner.allocate_image(result.dtype, result.layout);
    }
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

/// Plans nothing, and returns false, unless the layer has few outputs or groups of a few channels each.
bool plan_narrow(Convolution& conv);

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
