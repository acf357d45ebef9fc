#include "muster/c/discovery.h"

#include "capi/boundary.hpp"
#include "capi/figures.hpp"
#include "muster/discovery.hpp"

using namespace muster;
using namespace muster::capi;

struct muster_doctor_report {
    DoctorReport report = doctor();
    std::string json = to_json(report);
};

muster_error* muster_gpu_count(int* out) {
    return give(__func__, out, [] { return gpu_count(); });
}

muster_error* muster_cpu_only_reason(char* text, size_t capacity) {
    return guard(__func__, [&] {
        require(capacity > 0, "the capacity must be at least 1");
        const std::span buffer(not_null(text, "the text"), capacity);
        copy_text(cpu_only_reason().value_or(""), buffer);
    });
}

muster_error* muster_isolate_probes(double seconds) {
    return guard(__func__, [&] { isolate_probes(seconds == 0 ? std::nullopt : std::optional(seconds)); });
}

muster_error* muster_doctor(muster_doctor_report** out) {
    return give(__func__, out, [] { return new muster_doctor_report; });
}

muster_error* muster_doctor_driver_count(const muster_doctor_report* report, int* out) {
    return give(__func__, out, [&] { return static_cast<int>(not_null(report, "the report")->report.drivers.size()); });
}

muster_error* muster_doctor_driver(const muster_doctor_report* report, int index, muster_driver_info* out) {
    return give(__func__, out, [&] {
        const DriverReport& driver = choice(not_null(report, "the report")->report.drivers, index, "index");
        return muster_driver_info{sized(out, "the output").size, driver.name.c_str(),   driver.usable ? 1 : 0,
                                  driver.problem.c_str(),        driver.reason.c_str(), driver.advice.c_str()};
    });
}

muster_error* muster_doctor_json(const muster_doctor_report* report, const char** out) {
    return give(__func__, out, [&] { return not_null(report, "the report")->json.c_str(); });
}

void muster_doctor_free(muster_doctor_report* report) { delete report; }
