#include "bindings.hpp"

namespace muster::python {

void bind_planning(nb::module_& /*module*/) {}

}  // namespace muster::python
