#include "gpu/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

namespace muster::testing {
namespace {

struct Record {
    std::vector<Launched> launches;
    std::string uploads;
    std::optional<hal::Gemm> product;
};

struct RecordedFunction final : hal::Function {
    RecordedFunction(std::string name, std::string_view text, int most)
        : entry(std::move(name)), source(text), limit(most) {}
    int max_group_size() const override { return limit; }

    std::string entry;
    std::string source;
    int limit;
};

struct ReachedEvent final : hal::Event {
    bool is_reached() const override { return true; }
    void wait() const override {}
    std::chrono::nanoseconds elapsed_since(const Event& /*earlier*/) const override { return {}; }
};

class RecordingQueue final : public hal::Queue {
public:
    explicit RecordingQueue(Record& record) : record_(record) {}

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        for (const hal::Command& command : commands) {
            const auto* launch = dynamic_cast<const hal::Launch*>(command.kernel.get());
            if (launch == nullptr) {
                record_.launches.push_back({"library"});
                continue;
            }
            const auto& function = dynamic_cast<const RecordedFunction&>(*launch->function);
            const std::string bytes(reinterpret_cast<const char*>(launch->parameters.data()),
                                    launch->parameters.size());
            std::string operands = std::exchange(record_.uploads, {});
            for (const hal::Binding& binding : command.bindings) {
                const int64_t start = binding.slot == hal::Binding::absent ? 0 : slots[binding.slot].offset;
                operands += fmt::format("\n{} {} {}", binding.slot, start, binding.offset);
            }
            record_.launches.push_back({function.entry, function.source, launch->groups, launch->group_size,
                                        command.bindings.size(), bytes, std::move(operands)});
        }
    }

    void upload(std::span<const std::byte> source, hal::Address destination) override {
        const std::string_view bytes(reinterpret_cast<const char*>(source.data()), source.size());
        record_.uploads +=
            fmt::format("{} {} {:x}\n", destination.offset, bytes.size(), std::hash<std::string_view>()(bytes));
    }
    void download(hal::Address /*source*/, std::span<std::byte> destination) override {
        std::ranges::fill(destination, std::byte{});
    }
    std::shared_ptr<hal::Event> record() override { return std::make_shared<ReachedEvent>(); }
    void wait_for(const hal::Event& /*event*/) override {}

private:
    Record& record_;
};

class RecordingDevice final : public hal::Device {
public:
    RecordingDevice(Record& record, const Card& card, int limit) : record_(record), card_(card), limit_(limit) {}

    /// Addresses with no memory behind them, so a test may ask for any amount.
    void* allocate(size_t bytes) override {
        return reinterpret_cast<void*>(std::exchange(next_, next_ + (bytes / 256 + 1) * 256));
    }
    void release(void* /*buffer*/, size_t /*bytes*/) noexcept override {}
    std::unique_ptr<hal::Queue> create_queue() override { return std::make_unique<RecordingQueue>(record_); }

    std::string compiler_identity() override { return "recorder"; }
    std::string compile(const std::string& source, const std::string& /*entry*/) override { return source; }
    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override {
        return std::make_shared<RecordedFunction>(entry, card_.text_to_compile(std::string(binary)), limit_);
    }

    hal::LibraryKernel vendor_gemm(const hal::Gemm& product) override {
        if (!record_.product || product.batch == 1) record_.product = product;  // a trial's has a batch
        return {card_.has_library ? std::make_shared<hal::Kernel>() : nullptr};
    }

private:
    Record& record_;
    Card card_;
    int limit_;
    std::uintptr_t next_ = 256;
};

}  // namespace

class Recorder::Driver final : public hal::Driver {
public:
    Driver(const Card& card, int limit) : card_(card), limit_(limit), device(*this, enumerate().front()) {}

    std::string_view name() const override { return "recorder"; }
    std::vector<hal::DeviceInfo> enumerate() override {
        return {card_.disguise({.key = "recorder:0", .memory_bytes = std::uint64_t{1} << 50})};
    }
    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& /*info*/) override {
        return std::make_unique<RecordingDevice>(record, card_, limit_);
    }

private:
    Card card_;
    int limit_;

public:
    Record record;
    runtime::Device device;
};

Recorder::Recorder(const Card& card, int function_limit) {
    avoid_users_caches();
    static auto* const drivers = new std::deque<Driver>;  // plans are cached by a device's address
    driver_ = &drivers->emplace_back(card, function_limit);
}

runtime::Device& Recorder::device() const { return driver_->device; }

std::vector<Launched> Recorder::take() const {
    driver_->record.uploads.clear();
    return std::exchange(driver_->record.launches, {});
}

std::optional<hal::Gemm> Recorder::last_product() const { return driver_->record.product; }

selftest::CaseRunner::Mismatch run_case(const selftest::CaseRunner& runner, Way way, runtime::Device& device) {
    using Inputs = selftest::CaseRunner::Inputs;
    if (way == Way::replayed) return runner.replayed_mismatch(device, {});
    return runner.eager_mismatch(device, way == Way::strided ? Inputs::strided : Inputs::contiguous);
}

}  // namespace muster::testing
