#pragma once

// The parts of an ONNX file that Muster uses, as the file gives them. All text and data point into the model's
// skeleton.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/attributes.hpp"

namespace muster {
class InputFile;
}

namespace muster::onnx::proto {

/// The version of each operator set, by domain. ONNX's own domain is always spelled "".
using Opsets = std::map<std::string_view, int64_t>;

struct Tensor {
    /// The part of the file that holds a large tensor.
    struct Stored {
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
        bool is_raw = false;  ///< its elements as they are in memory; otherwise its whole message
    };

    std::string_view name;
    int64_t type = 0;
    Ints sizes;
    std::optional<std::string_view> raw_data;
    bool is_external = false;
    std::map<std::string_view, std::string_view> external_data;
    std::string_view encoded;      ///< the whole message, for typed_data
    std::optional<Stored> stored;  ///< in place of any data in `raw_data` or `encoded`
};

struct Graph;

/// Holds one of its kinds, or none if it is of a kind that no supported operator takes. A list of words is one
/// text, with commas.
struct Attribute {
    std::string_view name;
    std::string_view reference;  ///< in a function's body: the attribute of the call that it stands for
    std::optional<op::Attributes::Content> content;
    std::vector<Tensor> tensors;
    std::vector<Graph> graphs;
    size_t encoded_size = 0;
};

struct Node {
    std::string_view name;
    std::string_view domain;
    std::string_view type;
    std::string_view overload;
    std::vector<std::string_view> inputs;  ///< an empty name leaves one out
    std::vector<std::string_view> outputs;
    std::vector<Attribute> attributes;
};

struct Declaration {
    struct Axis {
        std::optional<int64_t> size;
        std::string_view name;
    };

    std::string_view name;
    bool is_optional = false;
    bool is_sequence = false;
    std::string_view container;  ///< what those two hold if that is no tensor: "map", "sequence" and so on
    int64_t type = 0;
    std::optional<std::vector<Axis>> shape;
};

struct Graph {
    std::vector<Node> nodes;
    std::vector<Tensor> initializers;
    std::vector<std::string_view> sparse_initializers;
    std::vector<Declaration> inputs;
    std::vector<Declaration> outputs;
    std::vector<Declaration> values;
    std::string_view name;
    std::string_view description;
};

struct Function {
    std::string_view name;
    std::string_view domain;
    std::string_view overload;
    Graph body;
    std::vector<Attribute> defaults;
    Opsets opsets;
    size_t encoded_size = 0;
};

struct Model {
    std::unique_ptr<const std::string> skeleton;
    int64_t ir_version = 0;
    std::string_view producer;
    std::string_view producer_version;
    std::string_view domain;
    std::string_view description;
    std::optional<int64_t> version;
    std::map<std::string_view, std::string_view> metadata;
    Opsets opsets;
    Graph graph;
    std::vector<Function> functions;
    size_t encoded_size = 0;
};

/// How deep graphs may lie in graphs, and calls in calls. It bounds the use of the stack.
inline constexpr int max_nesting = 64;

/// Throws ErrorCode::invalid_file, with a message that continues a sentence about the file: "is truncated".
Model parse_model(const InputFile& file);

/// The elements of a tensor without raw data, little-endian and `width` bytes each.
std::vector<std::byte> typed_data(const Tensor& tensor, const InputFile& file, size_t width);

}  // namespace muster::onnx::proto
