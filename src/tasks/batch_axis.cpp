#include "tasks/batch_axis.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "exec/eager.hpp"
#include "ir/row_proof.hpp"
#include "onnx/import.hpp"
#include "runtime/run_limit.hpp"

namespace muster::tasks {
namespace {

std::optional<int64_t> fixed_first_size(const ValueInfo& input) {
    return input.shape && !input.shape->empty() ? input.shape->front().size : std::nullopt;
}

bool has_rows(const ValueInfo& input, const Shape& shape) {
    return !shape.empty() && shape[0] > 0 && fixed_first_size(input) != 0 &&
           (!input.shape || input.shape->size() == shape.size());
}

/// The lower, the better a claim the input's first axis has to be the batch.
int precedence(std::optional<int64_t> fixed, int64_t given) {
    if (fixed) return *fixed != given ? 0 : 3;
    return given > 1 ? 1 : 2;
}

/// Every open axis but the first gets `size`.
std::map<std::string, Shape> typical_shapes(const std::vector<ValueInfo>& inputs, int64_t rows, int64_t size) {
    std::map<std::string, Shape> shapes;
    for (const ValueInfo& input : inputs) {
        Shape& shape = shapes[input.name];
        for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>(2)))
            shape.push_back(axis.size.value_or(shape.empty() ? rows : size));
    }
    return shapes;
}

}  // namespace

std::optional<BatchAxis> find_batch_axis(const std::vector<ValueInfo>& declared, const std::vector<Shape>& shapes) {
    std::optional<BatchAxis> batch;
    for (size_t i = 0; i < declared.size(); ++i) {
        if (!has_rows(declared[i], shapes[i])) continue;
        const std::optional<int64_t> fixed = fixed_first_size(declared[i]);
        if (!batch || precedence(fixed, shapes[i][0]) < precedence(batch->fixed, batch->rows))
            batch = {shapes[i][0], {}, fixed};
    }
    for (size_t i = 0; batch && i < declared.size(); ++i) {
        const std::optional<int64_t> fixed = fixed_first_size(declared[i]);
        batch->is_batched.push_back(has_rows(declared[i], shapes[i]) && shapes[i][0] == batch->rows &&
                                    (!fixed || fixed == batch->fixed));
    }
    return batch;
}

BatchSplit judge_split(const ir::Function& function, const std::vector<ValueInfo>& declared,
                       const std::map<std::string, Shape>& shapes, int64_t rows_at_a_time) {
    require(rows_at_a_time >= 1, "a part of a batch has at least one row, not {}", rows_at_a_time);
    std::vector<Shape> given;
    for (const ValueInfo& input : declared) {
        require(shapes.contains(input.name), "the shape of input '{}' is missing", input.name);
        given.push_back(shapes.at(input.name));
    }
    const std::optional<BatchAxis> batch = find_batch_axis(declared, given);
    if (!batch) return {.obstacle = "no input has a batch axis"};

    BatchSplit split{.fixed_rows = batch->fixed};
    std::vector<op::Type> types;
    for (size_t i = 0; i < declared.size(); ++i) {
        Shape& shape = types.emplace_back(declared[i].dtype.value_or(DType::f32), given[i]).shape;
        if (declared[i].shape && declared[i].shape->size() == shape.size() + 1) shape.insert(0, 1);
        if (!batch->is_batched[i]) continue;
        shape[0] = batch->fixed.value_or(batch->rows);
        split.inputs.push_back(declared[i].name);
    }

    const ir::RowProof proof(function, std::move(types), batch->is_batched, exec::evaluator());
    ir::Obstacle obstacle = proof.obstacle();
    for (const int64_t rows : {std::min(rows_at_a_time, batch->rows), batch->rows % rows_at_a_time}) {
        if (!obstacle && !batch->fixed && rows > 0) obstacle = proof.obstacle_to(rows);
    }
    split.obstacle = std::move(obstacle.reason);
    split.is_undecided = obstacle.is_undecided;
    return split;
}

BatchSplit judge_split(const std::filesystem::path& path) try {
    const onnx::Imported model = onnx::import_file(path, {});
    const runtime::RunLimit limit(runtime::RunLimit::Terms::for_files_of(model.file_bytes));
    constexpr int64_t rows = 6;
    BatchSplit split;
    for (const int64_t size : {224, 32, 3}) {  // an image's side, a short text, an image's channels
        split = judge_split(model.function, model.inputs, typical_shapes(model.inputs, rows, size), rows / 2);
        if (!split.is_undecided) break;
    }
    return split;
} catch (const Error& error) {
    if (error.code() > ErrorCode::out_of_memory) throw;
    return {.obstacle = error.what(), .is_undecided = true};
}

}  // namespace muster::tasks
