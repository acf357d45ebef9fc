#include "drivers/opencl/device.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "drivers/opencl/description.hpp"

namespace muster::opencl {
namespace {

bool is_exhaustion(Status status) { return status == MEM_OBJECT_ALLOCATION_FAILURE || status == OUT_OF_HOST_MEMORY; }

}  // namespace

Device::Device(const Api& api, DeviceId id, const hal::DeviceInfo& info)
    : cl(api),
      id_(id),
      info_(info),
      options_("-cl-std=CL1.2 -w"),
      context_(nullptr, cl.ReleaseContext),
      housekeeping_(nullptr, cl.ReleaseCommandQueue) {
    const Description description(cl, id);
    // Otherwise a quotient may be 2.5 units in the last place off, and floor(6 / 3) be 1.
    if ((description.value<Flags>(DEVICE_SINGLE_FP_CONFIG).value_or(0) & FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
        options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    identity_ = fmt::format("opencl {}; {}; {}; {}", info.name, description.text(DEVICE_VERSION), info.driver_version,
                            options_);

    const PlatformId platform = description.value<PlatformId>(DEVICE_PLATFORM).value_or(nullptr);
    const std::array<std::intptr_t, 3> properties{CONTEXT_PLATFORM, reinterpret_cast<std::intptr_t>(platform), 0};
    Status status = SUCCESS;
    context_.reset(cl.CreateContext(properties.data(), 1, &id, nullptr, nullptr, &status));
    check(status, "clCreateContext");
    housekeeping_ = make_command_queue();
}

void Device::check(Status status, const char* call) const {
    if (status == SUCCESS) return;
    // NVIDIA's driver invalidates a context's queues once a kernel has faulted.
    const bool is_lost = status == DEVICE_NOT_AVAILABLE || status == INVALID_COMMAND_QUEUE;
    const ErrorCode code = is_exhaustion(status) ? ErrorCode::out_of_memory
                           : is_lost             ? ErrorCode::device_lost
                                                 : ErrorCode::device_error;
    fail(code, "{}: {} failed with {}", info_.key, call, status_text(status));
}

void Device::check_outcome(Status status, const char* call) const {
    if (status == SUCCESS || is_exhaustion(status)) return check(status, call);
    fail(ErrorCode::device_lost, "{} is lost: {} failed with {}", info_.key, call, status_text(status));
}

void* Device::allocate(size_t bytes) {
    if (bytes > static_cast<size_t>(info_.limits.buffer_bytes)) return nullptr;
    Status status = SUCCESS;
    Owned<Memory> buffer(cl.CreateBuffer(context(), MEM_READ_WRITE, bytes, nullptr, &status), cl.ReleaseMemObject);
    if (status == SUCCESS) {
        // Drivers put off finding the memory until first use, when it would be too late to trim and try again.
        const Memory handle = buffer.get();
        status = cl.EnqueueMigrateMemObjects(housekeeping_queue(), 1, &handle, MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                             nullptr, nullptr);
    }
    if (status == SUCCESS) status = cl.Finish(housekeeping_queue());
    if (is_exhaustion(status) || status == OUT_OF_RESOURCES || status == INVALID_BUFFER_SIZE) return nullptr;
    check(status, "clCreateBuffer");
    return buffer.release();
}

void Device::release(void* buffer, size_t /*bytes*/) noexcept { cl.ReleaseMemObject(static_cast<Memory>(buffer)); }

Owned<CommandQueue> Device::make_command_queue() const {
    Status status = SUCCESS;
    Owned<CommandQueue> queue(cl.CreateCommandQueue(context(), id_, QUEUE_PROFILING_ENABLE, &status),
                              cl.ReleaseCommandQueue);
    check(status, "clCreateCommandQueue");
    return queue;
}

std::unique_ptr<hal::Queue> Device::create_queue() { return make_queue(*this); }

void Device::build(Program program, const std::string& entry) const {
    const Status status = cl.BuildProgram(program, 1, &id_, options_.c_str(), nullptr, nullptr);
    if (status != BUILD_PROGRAM_FAILURE) return check(status, "clBuildProgram");
    const std::string log =
        query_text([&](auto... answer) { return cl.GetProgramBuildInfo(program, id_, PROGRAM_BUILD_LOG, answer...); });
    fail(ErrorCode::device_error, "{} cannot compile the kernel {}: {}", info_.key, entry, log);
}

std::string Device::compile(const std::string& source, const std::string& entry) {
    Status status = SUCCESS;
    const char* text = source.c_str();
    const Owned<Program> program(cl.CreateProgramWithSource(context(), 1, &text, nullptr, &status), cl.ReleaseProgram);
    check(status, "clCreateProgramWithSource");
    build(program.get(), entry);

    size_t size = 0;
    check(cl.GetProgramInfo(program.get(), PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr), "clGetProgramInfo");
    std::string binary(size, '\0');
    char* start = binary.data();
    check(cl.GetProgramInfo(program.get(), PROGRAM_BINARIES, sizeof start, &start, nullptr), "clGetProgramInfo");
    return binary;
}

std::shared_ptr<const hal::Function> Device::load(std::string_view binary, const std::string& entry) {
    Status status = SUCCESS;
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const Owned<Program> program(cl.CreateProgramWithBinary(context(), 1, &id_, &size, &bytes, nullptr, &status),
                                 cl.ReleaseProgram);
    check(status, "clCreateProgramWithBinary");
    build(program.get(), entry);

    // The kernel keeps its program alive.
    Owned<KernelId> kernel(cl.CreateKernel(program.get(), entry.c_str(), &status), cl.ReleaseKernel);
    check(status, "clCreateKernel");
    size_t limit = 0;
    check(cl.GetKernelWorkGroupInfo(kernel.get(), id_, KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, nullptr),
          "clGetKernelWorkGroupInfo");
    return std::make_shared<Function>(std::move(kernel), std::min(static_cast<int>(limit), info_.limits.group_size));
}

}  // namespace muster::opencl
