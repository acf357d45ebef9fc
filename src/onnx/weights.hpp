#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include "muster/dtype.hpp"
#include "onnx/proto.hpp"
#include "ops/value.hpp"

namespace muster::onnx {

/// The dtype that holds one of ONNX's numbered element types; nothing if Muster has none.
std::optional<DType> find_dtype(std::int64_t type);

/// The same, but throws.
DType to_dtype(std::int64_t type);

/// Such as "float8e5m2", for any number.
std::string element_type_name(std::int64_t type);

/// Finds where a model's tensors lie, and checks that their data is all there without reading it.
class WeightFinder {
public:
    /// A model without a path cannot have external data.
    WeightFinder(std::shared_ptr<const InputFile> model, std::optional<std::filesystem::path> path)
        : model_(std::move(model)), path_(std::move(path)) {}

    /// Gives the same weight each time for one tensor. That of a narrow type is its bytes.
    std::shared_ptr<const op::Weight> find(const proto::Tensor& tensor);

    /// Of the model and of the external data that has been found.
    std::uint64_t file_bytes() const;

private:
    op::Weight locate(const proto::Tensor& tensor);
    op::Weight locate_external(const proto::Tensor& tensor, const op::Type& type);

    std::shared_ptr<const InputFile> model_;
    std::optional<std::filesystem::path> path_;
    std::map<std::string_view, std::shared_ptr<const InputFile>> external_files_;
    std::map<const proto::Tensor*, std::shared_ptr<const op::Weight>> weights_;
};

/// The size of a tensor's data, also where its type is not supported.
std::uint64_t stored_bytes(const proto::Tensor& tensor);

}  // namespace muster::onnx
