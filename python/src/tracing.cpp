#include "bindings.hpp"

namespace muster::python {

void bind_tracing(nb::module_& /*module*/) {}

}  // namespace muster::python
