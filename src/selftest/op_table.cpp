#include "selftest/op_table.hpp"

namespace muster::selftest {

OpCases all_cases() {
    OpCases cases;
    for (const auto add :
         {add_elementwise_cases, add_movement_cases, add_reduction_cases, add_product_cases, add_spatial_cases}) {
        add(cases);
    }
    return cases;
}

}  // namespace muster::selftest
