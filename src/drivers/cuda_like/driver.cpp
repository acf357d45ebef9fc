// The part of a driver that CUDA and HIP share: listing devices, and saying why there are none.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "drivers/cuda_like/device.hpp"
#include "drivers/cuda_like/vendor.hpp"
#include "hal/device_info.hpp"

namespace muster::cuda_like {

Unusable Vendor::forked() const {
    return {hal::Problem::forked,
            fmt::format("{} was initialised before this process was forked, and does not work in the child", title),
            "Start workers with 'spawn' or 'forkserver' rather than 'fork', or fork before any GPU is listed or used."};
}

std::string Vendor::mask_in(const char* variable) {
    const char* mask = std::getenv(variable);
    return mask != nullptr ? fmt::format(" ({} is '{}')", variable, mask) : "";
}

namespace {

class Driver final : public hal::Driver {
public:
    explicit Driver(std::shared_ptr<Vendor> vendor) : vendor_(std::move(vendor)) {}

    std::string_view name() const override { return vendor_->name; }

    std::vector<hal::DeviceInfo> enumerate() override {
        try {
            return load();
        } catch (const Unusable& unusable) {
            unusable_ = unusable;
        } catch (const std::exception& error) {
            unusable_ = {hal::Problem::driver_error, error.what(), "Check the driver's installation."};
        }
        return {};
    }

    void diagnose(hal::Diagnosis& diagnosis) override {
        if (auto unusable = obstacle()) {
            diagnosis.problem = unusable->problem;
            diagnosis.reason = std::move(unusable->reason);
            diagnosis.advice = std::move(unusable->advice);
        }
        diagnosis.version = vendor_->version;
        diagnosis.warnings.insert(diagnosis.warnings.end(), skipped_.begin(), skipped_.end());
        vendor_->report(diagnosis);
    }

    bool has_context(const hal::DeviceInfo& device) override {
        if (!is_listed(device) || vendor_->is_inherited()) return false;
        if (vendor_->open_contexts[device.ordinal] > 0) return true;  // which HIP may not know
        unsigned flags = 0;
        int is_active = 0;
        const auto& state = vendor_->api.context_state;
        return state && state(device.ordinal, &flags, &is_active) == 0 && is_active != 0;
    }

    std::optional<int> device_of(const void* address) override {
        const Api& api = vendor_->api;
        int ordinal = 0;
        if (ordinals_.empty() || !api.pointer_attribute || vendor_->is_inherited()) return std::nullopt;
        if (api.pointer_attribute(&ordinal, ordinal_of_pointer, address) == 0) return ordinal;
        if (api.take_last_error) api.take_last_error();
        return std::nullopt;
    }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& device) override {
        if (const auto unusable = obstacle()) {
            fail(ErrorCode::device_unavailable, "cannot use {}: {}. {}", device.key, unusable->reason,
                 unusable->advice);
        }
        if (!is_listed(device)) fail(ErrorCode::device_unavailable, "there is no {}:{}", name(), device.ordinal);
        return std::make_unique<Device>(std::make_shared<Context>(vendor_, device));
    }

private:
    bool is_listed(const hal::DeviceInfo& device) const {
        return std::find(ordinals_.begin(), ordinals_.end(), device.ordinal) != ordinals_.end();
    }

    std::optional<Unusable> obstacle() const {
        if (unusable_) return unusable_;
        return vendor_->is_inherited() ? vendor_->forked() : vendor_->conflict();
    }

    std::vector<hal::DeviceInfo> load() {
        std::vector<hal::DeviceInfo> devices;
        const int count = vendor_->initialize();
        vendor_->open_contexts = std::vector<std::atomic<int>>(count);
        for (int ordinal = 0; ordinal < count; ++ordinal) {
            try {
                devices.push_back(description(ordinal));
            } catch (const Error& error) {
                skip(ordinal, error.what());
            }
        }
        if (devices.empty()) {
            throw Unusable{hal::Problem::driver_error, "no device answers: " + skipped_.front(),
                           "Look for the card in the kernel's log (dmesg); it may need a reset or a reboot."};
        }
        vendor_->load_compiler(devices);
        if (const auto conflict = vendor_->conflict()) throw *conflict;

        std::erase_if(devices, [&](const hal::DeviceInfo& device) {
            const std::string objection = vendor_->compiler->objection_to(*device.architecture);
            if (!objection.empty()) skip(device.ordinal, objection);
            return !objection.empty();
        });
        if (devices.empty()) {
            throw Unusable{hal::Problem::compiler_missing, "no kernel can be compiled: " + skipped_.back(),
                           fmt::format("Install a version of {} that supports the card.", vendor_->title)};
        }
        for (const hal::DeviceInfo& device : devices) ordinals_.push_back(device.ordinal);
        vendor_->begin_work();
        return devices;
    }

    void skip(int ordinal, const std::string& reason) {
        skipped_.push_back(fmt::format("{}:{} is skipped: {}", vendor_->name, ordinal, reason));
        log(LogLevel::warning, skipped_.back());
    }

    /// In both APIs a device's handle is its ordinal.
    hal::DeviceInfo description(int ordinal) const {
        const Api& api = vendor_->api;
        const Attributes& numbers = vendor_->attributes;
        const auto attribute = [&](int number) -> std::optional<int> {
            int value = 0;
            return api.device_attribute(&value, number, ordinal) == 0 ? std::optional(value) : std::nullopt;
        };
        hal::DeviceInfo device;
        device.key = fmt::format("{}:{}", vendor_->name, ordinal);
        device.ordinal = ordinal;
        device.driver_version = vendor_->version;

        std::array<char, 256> text{};
        constexpr int capacity = 255;
        ask(api.device_name, text.data(), capacity, ordinal);
        device.name = trimmed(text.data());

        size_t memory = 0;
        ask(api.device_memory, &memory, ordinal);
        device.memory_bytes = memory;

        int shared_bytes = 0;
        ask(api.device_attribute, &device.limits.group_size, numbers.group_size, ordinal);
        ask(api.device_attribute, &shared_bytes, numbers.shared_bytes, ordinal);
        device.limits.shared_bytes = shared_bytes;
        device.compute_units = attribute(numbers.compute_units);
        if (const auto integrated = attribute(numbers.integrated)) device.integrated = *integrated != 0;
        if (const int khz = attribute(numbers.clock_khz).value_or(0); khz > 0) device.clock_mhz = khz / 1000;

        unsigned domain = 0, bus = 0, slot = 0, function = 0;
        if (api.device_pci_address && api.device_pci_address(text.data(), capacity, ordinal) == 0 &&
            std::sscanf(text.data(), "%x:%x:%x.%x", &domain, &bus, &slot, &function) == 4) {
            device.pci_address = hal::pci_text(domain, bus, slot, function);
        }
        vendor_->identify(device);
        if (device.name.empty()) device.name = *device.architecture;  // as HIP leaves it without its table of names
        return device;
    }

    std::shared_ptr<Vendor> vendor_;
    std::optional<Unusable> unusable_;
    std::vector<int> ordinals_;
    std::vector<std::string> skipped_;
};

}  // namespace

std::unique_ptr<hal::Driver> make_driver(std::shared_ptr<Vendor> vendor) {
    return std::make_unique<Driver>(std::move(vendor));
}

}  // namespace muster::cuda_like
