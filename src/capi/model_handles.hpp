#pragma once

// The handles that both libraries open.

#include <algorithm>
#include <array>
#include <deque>

#include "capi/boundary.hpp"
#include "muster/c/sessions.h"
#include "muster/model.hpp"

struct muster_model {
    muster::Model model;
};

struct muster_results {
    struct Value {
        std::string name;
        bool is_sequence = false;
        std::vector<const muster_tensor*> tensors;
    };

    /// Those of the model's outputs that there are.
    muster_results(const muster::Model& model, const muster::NamedValues& outputs) {
        for (const muster::ValueInfo& declared : model.outputs()) {
            const auto found = outputs.find(declared.name);
            if (found == outputs.end()) continue;
            const auto* items = std::get_if<std::vector<muster::Tensor>>(&found->second);
            Value& value = values.emplace_back(Value{declared.name, items != nullptr});
            const auto add = [&](const muster::Tensor& tensor) {
                value.tensors.push_back(&handles.emplace_back(muster_tensor{tensor}));
            };
            if (const auto* tensor = std::get_if<muster::Tensor>(&found->second)) add(*tensor);
            if (items != nullptr) std::ranges::for_each(*items, add);
        }
    }

    std::vector<Value> values;
    std::deque<muster_tensor> handles;
    std::array<std::vector<std::string>, 3> texts;  ///< by muster_file_list
};

namespace muster::capi {

inline const Model& model_of(const muster_model* handle) { return not_null(handle, "model")->model; }

/// Takes null.
ModelOptions model_options(const muster_model_options* pointer);

/// Each must be one tensor.
NamedTensors named_tensors_from(const muster_value* first, int count, const char* what);

}  // namespace muster::capi
