#pragma once

#include "ir/graph.hpp"

namespace muster::passes {

using ir::Graph;
using ir::Node;

/// Runs the rules below, in this order. Each gives a value's replacement, or nothing.
void optimize(Graph& graph, const runtime::Device& device, const op::PlanOptions& options = {});

/// The same without the last.
void optimize_layers(Graph& graph, const runtime::Device& device, const op::PlanOptions& options);

/// Joins chains of views, and turns small powers into products.
op::Value simplify(Graph& graph, op::Value value);

/// These find the ops that exporters spell out.
op::Value recognize_activation(Graph& graph, op::Value value);
op::Value recognize_normalization(Graph& graph, op::Value value);
op::Value recognize_attention(Graph& graph, op::Value value);
op::Value recognize_rotary(Graph& graph, op::Value value);

/// Makes integer layers of float ones between dequantising and quantising, and keeps bytes as bytes between them.
op::Value recognize_quantized(Graph& graph, op::Value value);

/// Keeps the weights of a matmul in their 4 or 8 bits, where only they are dequantised.
op::Value recognize_weight_blocks(Graph& graph, op::Value value);

/// Moves scales, biases, residuals, activations and rounding into the integer layer before them. Only the CPU's kernels
/// take those.
op::Value fuse_requantization(Graph& graph, op::Value value);

/// Turns the powers of one half that are left into square roots.
op::Value simplify_root(Graph& graph, op::Value value);

/// Joins a matmul and the Fold of its result, so that the shares of a transposed convolution stay in a CPU's cache.
op::Value fuse_transposed_conv(Graph& graph, op::Value value);

/// Lets the CPU normalise groups of channels in whichever layout an image has.
op::Value recognize_group_norm(Graph& graph, op::Value value);

/// Moves scales, biases, residuals and activations into the convolution, matmul or normalisation before them.
op::Value fuse_epilogue(Graph& graph, op::Value value);

/// Computes only what a slice takes, as far back as nothing else needs the rest.
op::Value narrow_to_slice(Graph& graph, op::Value value);

/// Joins a depthwise convolution and the 1 x 1 ones beside it. That pays only in a CPU's caches.
op::Value fuse_separable(Graph& graph, op::Value value);

/// Computes once what a decoder's layers all derive from its masks and positions.
void merge_repeats(Graph& graph);

/// Makes one matmul of those that take the same data and constant weights. That pays only on a card.
void merge_projections(Graph& graph);

/// Keeps what tensor cores multiply in half floats. It rounds only where the model does, and not at all if `strict`.
void store_halves(Graph& graph, Precision precision);

/// Joins elementwise ops into one pass over memory.
op::Value fuse_maps(Graph& graph, op::Value value);

}  // namespace muster::passes
