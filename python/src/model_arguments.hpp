#pragma once

// What models and generators both take and give.

#include <algorithm>
#include <limits>

#include "convert.hpp"
#include "device_list.hpp"
#include "muster/error.hpp"
#include "muster/model.hpp"

namespace muster::python {

inline ModelOptions as_model_options(nb::handle devices, nb::handle threads, nb::handle precision, nb::handle cache) {
    ModelOptions options{.devices = as_device_list(devices),
                         .precision = parse_precision(as_text(precision, "precision"))};
    if (!threads.is_none()) {
        using Limits = std::numeric_limits<int>;
        options.threads = std::clamp<std::int64_t>(as_integer(threads, "threads"), Limits::min(), Limits::max());
    }
    if (!cache.is_none()) {
        options.cache = as_path(cache, "cache");
        if (options.cache.empty()) throw Error(ErrorCode::invalid_argument, "cache must be a folder or None, not ''");
    }
    return options;
}

inline nb::list value_infos(const std::vector<ValueInfo>& values) {
    return list_of(values, [](const ValueInfo& value) { return nb::cast(value, nb::rv_policy::copy); });
}

/// A dict of names and convert(name, value). `kind` is what the names are of.
template <class Convert>
auto by_name(nb::handle mapping, std::string_view what, const std::string& kind, Convert convert) {
    if (!nb::hasattr(mapping, "items")) wrong_type(what, "a dict by " + kind + " name", mapping);
    std::map<std::string, decltype(convert(kind, mapping))> result;
    for (const nb::handle item : mapping.attr("items")()) {
        const std::string name = as_text(item[0], kind == "input" ? "an input's name" : "an output's name");
        try {
            result.emplace(name, convert(name, item[1]));
        } catch (const Error& error) {
            throw Error(error.code(), kind + " '" + name + "': " + error.what());
        }
    }
    return result;
}

}  // namespace muster::python
