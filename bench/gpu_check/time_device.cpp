// Times each workload of the bundle on each device: time_device FOLDER_OF_MODELS [--quick]
// time_torch.py has the same workloads, and prints the same columns.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <muster/model.hpp>
#include <muster/ops.hpp>
#include <random>
#include <string>
#include <vector>

namespace {

using namespace muster;
using Clock = std::chrono::steady_clock;
using Work = std::function<void()>;

Tensor noise(const Shape& shape, const Device& device) {
    std::mt19937 random(1);
    std::vector<float> values(shape.numel());
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    return tensor(values, shape, device);
}

/// The median over about a second, after a first call that compiles and plans.
double milliseconds(const Work& work, const Device& device) {
    std::vector<double> times;
    Clock::time_point end;
    for (int call = 0; call < 2 || Clock::now() < end; ++call) {
        const auto start = Clock::now();
        work();
        device.synchronize();
        if (call == 0) end = Clock::now() + std::chrono::seconds(1);
        if (call > 0) times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

bool report(const char* workload, const Device& device, const std::function<Work()>& prepare) {
    try {
        std::printf("%-10s %-8s %-10s %12.3f ms\n", workload, "Muster", device.key().c_str(),
                    milliseconds(prepare(), device));
        return std::fflush(stdout) == 0;
    } catch (const std::exception& error) {
        std::printf("%-10s %-8s %-10s failed: %s\n", workload, "Muster", device.key().c_str(), error.what());
        return false;
    }
}

bool time_all(const Device& device, const std::string& folder, bool quick) {
    const std::int64_t batch = quick ? 1 : 32;
    const auto model = [&](const char* name, const Shape& shape) {
        return report(name, device, [&] {
            const Model loaded(folder + "/" + name + ".onnx", {.devices = device.key()});
            return [loaded, x = noise(shape, "cpu")] { loaded.run({{"x", x}}); };
        });
    };
    bool all_ran = report("gemm", device, [&] {
        const std::int64_t size = quick ? 256 : 4096;
        return [a = noise({size, size}, device)] { ops::matmul(a, a); };
    });
    all_ran &= report("conv", device, [&] {
        return [x = noise({batch, 64, 58, 58}, device), w = noise({64, 64, 3, 3}, device)] { ops::conv2d(x, w); };
    });
    all_ran &= report("attention", device, [&] {
        return [x = noise({batch, 12, 512, 64}, device)] { ops::scaled_dot_product_attention(x, x, x); };
    });
    all_ran &= model("resnet18", {batch, 3, 224, 224});
    all_ran &= model("encoder", {batch, 128, 384});
    return all_ran;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2) return std::fputs("usage: time_device FOLDER_OF_MODELS [--quick]\n", stderr), 2;
    bool all_ran = true;
    for (const Device& device : devices()) all_ran &= time_all(device, argv[1], argc > 2);
    return all_ran ? 0 : 1;
}
