// Times each workload of the bundle on each device: time_device FOLDER_OF_MODELS [--quick]
// time_torch.py has the same workloads, and prints the same columns.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <muster/model.hpp>
#include <muster/ops.hpp>
#include <random>
#include <string>
#include <vector>

namespace {

using namespace muster;
using Clock = std::chrono::steady_clock;
using Work = std::function<Tensor()>;

Tensor noise(const Shape& shape, const Device& device) {
    std::mt19937 random(1);
    std::vector<float> values(shape.numel());
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    return tensor(values, shape, device);
}

/// The median over about a second, after a call to warm up.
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

/// The relative L2 distance of a result from the first device's, which is the CPU. The self-test's cases are too small
/// to reach a large card's biggest tiles, and these are not.
double distance_from_cpu(const std::string& workload, const Tensor& result) {
    static std::map<std::string, std::vector<float>> references;
    const std::vector<float> values = result.to_vector<float>();
    const std::vector<float>& expected = references.try_emplace(workload, values).first->second;
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        error += std::pow(values.at(i) - expected[i], 2);
        size += std::pow(expected[i], 2);
    }
    return std::sqrt(error / size);
}

bool report(const char* workload, const Device& device, const std::function<Work()>& prepare) {
    std::printf("%-10s %-8s %-10s ", workload, "Muster", device.key().c_str());
    try {
        const Work work = prepare();
        const double distance = distance_from_cpu(workload, work());
        const bool is_right = distance <= 1e-4;
        std::printf("%12.3f ms  %.1e from the CPU%s\n", milliseconds(work, device), distance,
                    is_right ? "" : ": WRONG");
        return is_right;
    } catch (const std::exception& error) {
        std::printf("failed: %s\n", error.what());
        return false;
    }
}

bool time_all(const Device& device, const std::string& folder, bool quick) {
    const std::int64_t batch = quick ? 1 : 32;
    const auto model = [&](const char* name, const Shape& shape) {
        return report(name, device, [&] {
            const Model loaded(folder + "/" + name + ".onnx", {.devices = device.key()});
            return [loaded, x = noise(shape, "cpu")] { return loaded.run({{"x", x}}).begin()->second; };
        });
    };
    bool all_ran = report("gemm", device, [&] {
        const std::int64_t size = quick ? 256 : 4096;
        return [a = noise({size, size}, device)] { return ops::matmul(a, a); };
    });
    all_ran &= report("conv", device, [&] {
        return
            [x = noise({batch, 64, 58, 58}, device), w = noise({64, 64, 3, 3}, device)] { return ops::conv2d(x, w); };
    });
    all_ran &= report("attention", device, [&] {
        return [x = noise({batch, 12, 512, 64}, device)] { return ops::scaled_dot_product_attention(x, x, x); };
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
