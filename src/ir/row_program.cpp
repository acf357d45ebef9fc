#include "ir/row_program.hpp"

#include <algorithm>
#include <cstring>

#include "base/key.hpp"

namespace muster::ir {
namespace {

/// The most of a constant that is computed in order to compare its rows.
constexpr size_t most_bytes_read = 64 << 20;

/// Sizes, scalars and positions go by their elements, since different arithmetic leads to them at each batch size.
/// Weights go by identity, and need not be read.
bool goes_by_elements(const op::Type& type) { return type.shape.numel() <= (type.dtype == DType::i64 ? 1 << 16 : 64); }

/// The first row's part of row-major elements, if all rows have the same. A row is `run` bytes at a time.
std::optional<std::vector<std::byte>> common_part(std::span<const std::byte> bytes, size_t run, int64_t rows) {
    std::vector<std::byte> part;
    for (size_t at = 0; at < bytes.size(); at += run * rows) {
        if (std::memcmp(&bytes[at], &bytes[at + run], run * (rows - 1)) != 0) return std::nullopt;
        part.insert(part.end(), &bytes[at], &bytes[at] + run);
    }
    return part;
}

}  // namespace

const Term& RowProgram::term(int node, Place place) {
    if (rows_ == 1) place = {};
    for (std::vector pending{std::pair(node, place)}; !pending.empty();) {  // models are too deep for recursion
        const std::pair<int, Place> wanted = pending.back();
        if (terms_.contains(wanted)) {
            pending.pop_back();
        } else if (std::optional<Term> derived = derive(wanted.first, wanted.second, pending)) {
            terms_.emplace(wanted, std::move(*derived));
        }
    }
    return terms_.at({node, place});
}

std::optional<Term> RowProgram::derive(int id, Place place, std::vector<std::pair<int, Place>>& pending) {
    const Node& node = primitives_.nodes()[id];
    const op::Type type{node.type.dtype, row_shape(node.type.shape, place, rows_)};
    if (type.shape.numel() == 0) return literal(type, {});
    if (place.is_whole() && node.has_row_data && rows_ > 1) return Term{Fault::mixes_rows};
    if (place.is_whole() && node.constant && goes_by_elements(type)) return literal(type, primitives_.read(id));
    if (node.inputs.empty()) return leaf(node, place, type);

    op::Primitive primitive = node.primitive;
    op::Places places = place.is_whole()
                            ? std::vector<Place>(node.inputs.size())
                            : primitive.for_one_row({op::types_of(node.inputs), node.type.shape, place, rows_});
    if (!places) return Term{node.has_row_data ? Fault::mixes_rows : Fault::differs_by_row};

    // Exporters spell mask[arange(batch), positions] as a gather from all rows at once.
    std::optional<Term> indices;
    const auto* gather = node.primitive.as<op::Gather>();
    if (gather != nullptr && gather->axis == place.axis && primitives_.nodes()[node.inputs[0].id()].has_row_data) {
        const int64_t size = node.inputs[0].size(place.axis);
        if (size == 0 || size % rows_ != 0) return Term{Fault::mixes_rows};
        (*places)[0] = {place.axis, size / rows_};
        indices = own_row_indices(primitives_.nodes()[node.inputs[1].id()], place, size / rows_);
    }

    const size_t was_pending = pending.size();
    std::vector<const Term*> inputs(node.inputs.size());
    if (indices) inputs[1] = &*indices;
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (!node.inputs[i] || inputs[i] != nullptr) continue;
        const std::pair part(node.inputs[i].id(), (*places)[i]);
        if (const auto found = terms_.find(part); found != terms_.end()) {
            inputs[i] = &found->second;
        } else {
            pending.push_back(part);
        }
    }
    if (pending.size() > was_pending) return std::nullopt;
    return combine(primitive, inputs, type);
}

Term RowProgram::leaf(const Node& node, Place place, const op::Type& type) {
    if (node.input_index >= 0) {
        if (node.has_row_data && rows_ > 1 && place != Place{0, 1}) return {Fault::mixes_rows};
        if (!node.has_row_data && !place.is_whole()) return {Fault::differs_by_row};
        return {.number = number_of(Key() << 'i' << node.input_index), .type = type};
    }
    if (place.is_whole() && node.weight != nullptr) {
        return {.number = number_of(Key() << 'w' << node.weight), .type = type, .constant = node.constant};
    }
    if (node.type.bytes() > most_bytes_read) return {Fault::undecided};
    const std::vector<std::byte> bytes = primitives_.constants().read(node.constant);
    if (place.is_whole()) return literal(type, bytes);

    // An exporter that knows the batch size repeats a constant for every row.
    const op::Type after_axis{type.dtype, type.shape.sub(place.axis + 1, type.shape.rank())};
    const auto part = common_part(bytes, after_axis.bytes() * place.inner, rows_);
    return part ? literal(type, *part) : Term{Fault::differs_by_row};
}

/// Indices into rows of `row_size` each, counted from the start of their own row, which they must not leave.
Term RowProgram::own_row_indices(const Node& indices, Place place, int64_t row_size) {
    if (!indices.constant || indices.type.bytes() > most_bytes_read) return {Fault::undecided};
    std::vector<std::byte> bytes = primitives_.constants().read(indices.constant);
    int64_t position = 0;
    for (int64_t& index : std::span(reinterpret_cast<int64_t*>(bytes.data()), bytes.size() / sizeof(int64_t))) {
        const int64_t first = position++ / place.inner % rows_ * row_size;
        if (index < first || index >= first + row_size) return {Fault::mixes_rows};
        index -= first;
    }
    const auto part = common_part(bytes, place.inner * sizeof(int64_t), rows_);
    return part ? literal({DType::i64, {position / rows_}}, *part) : Term{Fault::differs_by_row};
}

Term RowProgram::combine(const op::Primitive& primitive, const std::vector<const Term*>& inputs, const op::Type& type) {
    std::optional<Fault> fault;
    Key key;
    key << 'p' << primitive;
    std::vector<Constant> constants;
    for (const Term* input : inputs) {
        key << (input != nullptr ? input->number : -1) << (input != nullptr ? input->type.shape : Shape{});
        if (input == nullptr || input->constant) constants.push_back(input != nullptr ? input->constant : Constant{});
        if (input != nullptr && input->fault != Fault::none)
            fault = std::min(fault.value_or(input->fault), input->fault);
    }
    if (fault) return {*fault};

    Term term{.type = type};
    if (constants.size() == inputs.size()) {
        term.constant = primitives_.constants().apply(primitive, std::move(constants), type);
        if (goes_by_elements(type)) return literal(type, primitives_.constants().read(term.constant));
    }
    // Ops leave out a reshape or an expansion that changes nothing, so these come and go with the batch size.
    const bool only_renames = (primitive.as<op::Reshape>() != nullptr || primitive.as<op::Expand>() != nullptr) &&
                              type.shape.numel() == inputs[0]->type.shape.numel();
    term.number = only_renames ? inputs[0]->number : number_of(key);
    return term;
}

Term RowProgram::literal(const op::Type& type, std::span<const std::byte> bytes) {
    return {.number = number_of(Key() << 'l' << type.dtype << bytes),
            .type = type,
            .constant = primitives_.constants().literal(type, bytes)};
}

int RowProgram::number_of(const Key& key) {
    return numbering_.try_emplace(std::string(key.bytes()), static_cast<int>(numbering_.size())).first->second;
}

}  // namespace muster::ir
