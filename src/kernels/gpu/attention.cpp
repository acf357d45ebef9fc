#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/gpu/rows.hpp"
#include "kernels/gpu/tensor_cores.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/scoring.cl"

// These hold a Scoring.
#include "kernels/gpu/source/attend_parts.cl"
#include "kernels/gpu/source/attention.cl"
#include "kernels/gpu/source/join_attention.cl"
#include "kernels/gpu/source/mma_attention.cl"

using Undefined = op::Attention::Undefined;

MatrixSteps steps_of(const Layout& layout) { return {step_along(layout, -2), step_along(layout, -1)}; }

class AttentionPlan {
public:
    AttentionPlan(const Request& request, const op::Attention& attention)
        : planner_(request.planner),
          attention_(attention),
          query_(request.inputs[op::attention_query]),
          key_(request.inputs[op::attention_key]),
          value_(request.inputs[op::attention_value]),
          seed_(attention.dropout > 0 ? request.inputs[op::attention_seed] : Operand{}),
          types_{query_.dtype, request.result.dtype} {
        const Shape& shape = request.result.shape;
        const DType dtype = types_.computed();
        const int64_t keys = key_.shape()[-2];
        takes_tensor_cores_ = suits_tensor_cores() && is_sound(planner_, trial());
        if (takes_tensor_cores_) {
            for (Operand* operand : {&query_, &key_, &value_}) *operand = in_chunks(planner_, *operand, -1);
        }
        // No product of f16 overflows, while scaling the queries could make them subnormal.
        const double prescale = types_.data == DType::f16 ? 1 : attention.prescale();

        // Heads that came interleaved go out so, which makes joining them again a view.
        const bool follows_query = query_.layout.rank() == shape.rank();
        result_ = request.allocate_result(follows_query ? order_ending_in(query_.layout, shape.rank() - 1)
                                                        : identity_axes(shape.rank()));
        const auto for_each_query = [&](op::AttentionInput input, int64_t count) {
            Shape rows = shape;
            rows[-1] = count;
            return coalesced_with(planner_, request.inputs[input], Layout::contiguous(rows));
        };
        mask_ = for_each_query(op::attention_mask, keys);
        visible_ = for_each_query(op::attention_visible, keys);
        lengths_ = for_each_query(op::attention_lengths, 1);

        std::vector<Layout> starts;
        for (const Operand& operand : {result_, query_, key_, value_, mask_, visible_, lengths_})
            starts.push_back(matrix_starts(operand.layout, shape.sub(0, shape.rank() - 2)));
        scoring_ = {.matrices = iterate_in_order(std::move(starts)),
                    .result = steps_of(result_.layout),
                    .mask = steps_of(mask_.layout),
                    .visible = steps_of(visible_.layout),
                    .length_step = step_along(lengths_.layout, -2),
                    .queries = shape[-2],
                    .keys = keys,
                    .features = key_.shape()[-1],
                    .value_features = shape[-1],
                    .prescale = scalar_bits(dtype, prescale),
                    .scale = scalar_bits(dtype, attention.scale / prescale),
                    .is_causal = attention.causal,
                    .clears_nan = attention.undefined == Undefined::zero_weights,
                    .masked_row = scalar_bits(dtype, attention.undefined == Undefined::nan && keys > 0 ? NAN : 0)};

        // No kernel counts through the scores, which may be far more than any operand holds.
        reach_ = std::max(reach_of({query_, key_, value_, result_}), keys);
        for (const Operand& mask : {mask_, visible_, lengths_}) reach_ = std::max(reach_, mask.layout.extent().size());
    }

    Operand plan() {
        if (takes_tensor_cores_) {
            plan_on_tensor_cores();
        } else if (!is_decoding() || !plan_in_parts()) {
            plan_in_tiles();
        }
        return result_;
    }

private:
    bool is_decoding() const {
        return query_.shape()[-2] <= 4 && key_.shape()[-2] > 0 && types_.computed() == DType::f32 && !seed_;
    }

    /// The features that the kernel for tensor cores is compiled for.
    int64_t head_size() const {
        return static_cast<int64_t>(std::bit_ceil<u64>(std::max<int64_t>({32, key_.shape()[-1], value_.shape()[-1]})));
    }

    /// Wider heads would not fit in registers. The results are stored in pairs.
    bool suits_tensor_cores() const {
        const op::GpuForm form = planner_.options().form;
        const bool is_wanted = form == op::GpuForm::best ? !is_decoding() : form == op::GpuForm::medium_mma;
        return is_wanted && planner_.device().tensor_cores == hal::TensorCores::mma && is_half_float(types_.data) &&
               !seed_ && head_size() <= 128 && value_.shape()[-1] % 2 == 0 && key_.shape().numel() > 0;
    }

    /// Two tiles of queries and of keys, each with a part left over, under a causal mask and a given one.
    Trial trial() const {
        const op::Type queries{types_.data, {2, 70, head_size()}};
        const op::Type keys{types_.data, {2, 75, head_size()}};
        std::vector<std::optional<op::Type>> inputs{queries, keys, keys, op::Type{DType::f32, {70, 75}}};
        inputs.resize(op::attention_inputs);
        return {op::GpuForm::medium_mma, op::Attention{0.25, true}, inputs, {types_.result, queries.shape}};
    }

    void plan_on_tensor_cores() {
        const int64_t chunks = head_size() / chunk_elements(types_.data);
        Source source = mma_source("mma_attention", types_, chunks, 3 * mma_attention_tile * chunks * chunk_bytes);
        const MmaAttentionParameters parameters{scoring_, step_along(query_.layout, -2), step_along(key_.layout, -2),
                                                step_along(value_.layout, -2)};
        const int64_t groups = scoring_.matrices.count * ceil_div(scoring_.queries, mma_attention_tile);
        launch(planner_, op::Attention::name,
               Compiled(planner_, source.include("scoring"), reach_).on_groups(groups, parameters, mma_items),
               {query_, key_, value_, mask_, visible_, lengths_}, {result_});
    }

    void plan_in_tiles() {
        const double dropout = attention_.dropout;
        const AttentionParameters parameters{
            .scoring = scoring_,
            .query = strip_steps(query_.layout, -1),
            .key = strip_steps(key_.layout, -1),
            .value = strip_steps(value_.layout, -2),
            .dropped_below = static_cast<u64>(std::ceil(dropout * 0x1p53)),
            .kept_scale = scalar_bits(result_.dtype, dropout < 1 ? 1 / (1 - dropout) : 0)};
        const TiledWork work{"attention",      types_,        scoring_.matrices.count,
                             scoring_.queries, scoring_.keys, scoring_.features,
                             reach_,           true};
        // Dropout's hash takes some 25 registers, and so is left out of the text that inference needs.
        const TiledKernel kernel = load_tiled(planner_, work, [&](Source& source, const Tiling&) {
            source.define("DROPS", dropout > 0 ? 1 : 0).compute_for(types_).include("tiles").include("scoring");
        });
        const int64_t tile = kernel.tiling.tile();
        const int64_t groups = work.groups(tile) * ceil_div(scoring_.value_features, attention_slabs * tile);
        launch(planner_, op::Attention::name, kernel.on_groups(groups, parameters),
               {query_, key_, value_, mask_, seed_, visible_, lengths_}, {result_});
    }

    /// False if the compiled kernel takes too many registers for its group.
    bool plan_in_parts() {
        // About a head's size, so that few items are idle while the values are added.
        const auto items = static_cast<int>(std::bit_floor(std::min<u64>(64, planner_.device().limits.group_size)));
        const auto source = [&](const char* name) { return Source(name).compute_for(types_).include("scoring"); };
        const int64_t rows = scoring_.matrices.count * scoring_.queries;
        const int64_t width = scoring_.value_features + 2;
        const Compiled compiled(planner_,
                                source("attend_parts")
                                    .define("GROUP", items)
                                    .share(items)
                                    .include("combine")
                                    .include("rows")
                                    .include("team_total"),
                                std::max(reach_, rows * scoring_.keys * width));
        if (compiled.group_size(items) != items) return false;
        const int64_t parts = ceil_div(scoring_.keys, items);
        const Operand found = planner_.allocate(DType::f32, Layout::contiguous({rows, parts, width}));
        const PartsParameters parameters{scoring_, steps_of(query_.layout), steps_of(key_.layout),
                                         steps_of(value_.layout), parts};
        launch(planner_, "attend_parts", compiled.on_groups(rows * parts, parameters, items),
               {query_, key_, value_, mask_, visible_, lengths_}, {found});
        launch_for_each(planner_, op::Attention::name, source("join_attention"), result_.shape().numel(),
                        JoinParameters{scoring_, parts}, {found}, {result_}, reach_);
        return true;
    }

    Planner& planner_;
    const op::Attention& attention_;
    Operand query_, key_, value_, seed_;
    StoredTypes types_;
    bool takes_tensor_cores_ = false;
    Operand mask_, visible_, lengths_;
    Operand result_;
    Scoring scoring_{};
    int64_t reach_ = 0;
};

}  // namespace

Operand plan(const Request& request, const op::Attention& attention) {
    return AttentionPlan(request, attention).plan();
}

}  // namespace muster::gpu
