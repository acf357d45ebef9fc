#include "bindings.hpp"
#include "convert.hpp"
#include "muster/version.hpp"

NB_MODULE(_core, module) {
    using namespace muster::python;
    // Objects that a daemon thread still holds at exit are no leak worth a page of warnings.
    nb::set_leak_warnings(false);
    module.attr("__version__") = to_python(muster::version());
    module.def(
        "simd_target", [] { return to_python(muster::simd_target()); },
        "The instruction set that the CPU kernels use on this machine, such as 'AVX2'.");
    translate_errors();
    bind_devices(module);
    bind_discovery(module);
    bind_memory(module);
    bind_ops(module, bind_tensor(module));
    bind_native(module);
    bind_stopping(module);
    bind_model(module);
    bind_generator(module);
    bind_files(module);
    bind_image(module);
    bind_pool(module);
    bind_planning(module);
    bind_tracing(module);
}
