#include "bindings.hpp"

namespace muster::python {

void bind_pool(nb::module_& /*module*/) {}

}  // namespace muster::python
