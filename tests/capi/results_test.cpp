// Expected values are worked out by hand, on inputs that count from zero.

#include <array>
#include <cmath>

#include "capi/handles.hpp"

namespace muster::testing {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;
using Pair = std::array<int64_t, 2>;
using Triple = std::array<int64_t, 3>;

void expect(const Handle& tensor, const Sizes& shape, const Floats& values) {
    EXPECT_EQ(shape_of(tensor), shape);
    EXPECT_THAT(values_of(tensor), Pointwise(FloatNear(1e-4F), values));
}

constexpr Triple no_padding{0, 0, 0};
const int64_t* const unpadded = no_padding.data();

TEST(CTensors, WrappedMemoryIsSharedAndReleasedWithItsLastView) {
    std::array<float, 6> data{0, 1, 2, 3, 4, 5};
    int releases = 0;
    const auto release = +[](void* count) { ++*static_cast<int*>(count); };
    const Pair shape{3, 2};
    const Pair strides{1, 3};
    Handle wrapped =
        made(muster_tensor_wrap, data.data(), MUSTER_F32, shape.data(), strides.data(), 2, release, &releases);
    data[5] = 9;
    expect(wrapped, {3, 2}, {0, 3, 1, 4, 2, 9});

    Handle view = made(muster_transpose, wrapped.get(), 0, 1);
    void* address = nullptr;
    ok(muster_tensor_data(view.get(), &address));
    EXPECT_EQ(address, data.data());
    wrapped.reset();
    EXPECT_EQ(releases, 0);
    view.reset();
    EXPECT_EQ(releases, 1);

    muster_tensor* out = nullptr;
    fails(muster_tensor_wrap(data.data(), 99, shape.data(), nullptr, 2, release, &releases, &out), "99 is not a dtype");
    EXPECT_EQ(releases, 1);
}

TEST(CTensors, EveryDtypeIsCastAndMoved) {
    for (muster_dtype dtype = MUSTER_F32; dtype <= MUSTER_BOOL; ++dtype) {
        const Handle cast = made(muster_tensor_cast, floats({3}).get(), dtype);
        const Handle moved = made(muster_tensor_to_device, cast.get(), "cpu", 1);
        muster_dtype held = -1;
        ok(muster_tensor_dtype(moved.get(), &held));
        EXPECT_EQ(held, dtype);
        expect(made(muster_tensor_cast, moved.get(), MUSTER_F32), {3}, {0, 1, dtype == MUSTER_BOOL ? 1.0F : 2.0F});
    }
}

TEST(CTensors, NothingNeedsNoPointer) {
    const float value = 7;
    expect(made(muster_tensor_from_host, &value, MUSTER_F32, nullptr, 0), {}, {7});
    expect(made(muster_tensor_from_host, nullptr, MUSTER_F32, unpadded, 1), {0}, {});
    muster_tensor_free(nullptr);
    muster_model_free(nullptr);
}

TEST(COps, Arithmetic) {
    const Handle a = floats({2, 2});
    const Handle b = floats({2}, {2, -4});
    expect(made(muster_add, a.get(), b.get()), {2, 2}, {2, -3, 4, -1});
    expect(made(muster_sub, a.get(), b.get()), {2, 2}, {-2, 5, 0, 7});
    expect(made(muster_mul, a.get(), b.get()), {2, 2}, {0, -4, 4, -12});
    expect(made(muster_div, a.get(), b.get()), {2, 2}, {0, -0.25, 1, -0.75});
    expect(made(muster_matmul, a.get(), b.get()), {2}, {-4, -8});
    expect(made(muster_relu, b.get()), {2}, {2, 0});
    expect(made(muster_gelu, b.get()), {2}, {1.9545F, -0.000127F});
    expect(made(muster_softmax, a.get(), 0), {2, 2}, {0.1192F, 0.1192F, 0.8808F, 0.8808F});
    expect(made(muster_bilinear, b.get(), floats({2}).get(), floats({1, 2, 2}).get(), floats({1}, {1}).get()), {1},
           {-9});
    int is_finite = -1;
    ok(muster_all_finite(a.get(), &is_finite));
    EXPECT_EQ(is_finite, 1);
    ok(muster_all_finite(floats({2}, {0, NAN}).get(), &is_finite));
    EXPECT_EQ(is_finite, 0);
}

TEST(COps, WindowsTakeTheirArgumentsInOrder) {
    const Floats taps{1, 10};
    const Handle bias = floats({1}, {100});
    const Handle x1 = floats({1, 1, 6});
    const Handle x2 = floats({1, 1, 1, 6});
    const Handle x3 = floats({1, 1, 1, 1, 6});
    const Handle w1 = floats({1, 1, 2}, taps);
    const Handle w2 = floats({1, 1, 1, 2}, taps);
    const Handle w3 = floats({1, 1, 1, 1, 2}, taps);
    const Triple kernel{1, 1, 2};
    const Triple stride{1, 1, 3};
    const Triple padding{0, 0, 1};
    const Triple dilation{1, 1, 4};
    // The windows are (-1, 3) and (2, 6).
    const Floats convolved{130, 102};
    expect(made(muster_conv1d, x1.get(), w1.get(), bias.get(), 3, 1, 4, 1), {1, 1, 2}, convolved);
    expect(made(muster_conv2d, x2.get(), w2.get(), bias.get(), &stride[1], &padding[1], &dilation[1], 1), {1, 1, 1, 2},
           convolved);
    expect(made(muster_conv3d, x3.get(), w3.get(), bias.get(), stride.data(), padding.data(), dilation.data(), 1),
           {1, 1, 1, 1, 2}, convolved);
    expect(made(muster_max_pool1d, x1.get(), 2, 3, 1, 4, 0), {1, 1, 2}, {3, 2});
    expect(made(muster_max_pool2d, x2.get(), &kernel[1], &stride[1], &padding[1], &dilation[1], 0), {1, 1, 1, 2},
           {3, 2});
    expect(made(muster_avg_pool1d, x1.get(), 2, 3, 1, 0, 1), {1, 1, 3}, {0, 2.5, 2.5});
    expect(made(muster_avg_pool2d, x2.get(), &kernel[1], &stride[1], &padding[1], 7, 0), {1, 1, 1, 3}, {0, 2.5, 5});
    expect(made(muster_adaptive_avg_pool2d, x2.get(), &dilation[1]), {1, 1, 1, 4}, {0.5, 1.5, 3.5, 4.5});
    expect(made(muster_adaptive_max_pool2d, x2.get(), &dilation[1]), {1, 1, 1, 4}, {1, 2, 4, 5});

    const Pair size{1, 6};
    const Handle columns = made(muster_unfold, x2.get(), &kernel[1], &dilation[1], &padding[1], &stride[1]);
    expect(columns, {1, 2, 2}, {0, 2, 3, 0});
    expect(made(muster_im2col, x2.get(), &kernel[1], &dilation[1], &padding[1], &stride[1]), {1, 2, 2}, {0, 2, 3, 0});
    for (const auto fold : {muster_fold, muster_col2im}) {
        expect(made(fold, columns.get(), size.data(), &kernel[1], &dilation[1], &padding[1], &stride[1]), {1, 1, 1, 6},
               {0, 0, 2, 3, 0, 0});
    }

    const Triple extra{0, 0, 2};
    const Floats spread{0, 0, 10, 10, 0, 0, 100, 0};
    expect(made(muster_conv_transpose1d, w1.get(), w1.get(), nullptr, 3, 1, 2, 1, 4), {1, 1, 8}, spread);
    expect(
        made(muster_conv_transpose2d, w2.get(), w2.get(), nullptr, &stride[1], &padding[1], &extra[1], 1, &dilation[1]),
        {1, 1, 1, 8}, spread);
    expect(made(muster_conv_transpose3d, w3.get(), w3.get(), nullptr, stride.data(), padding.data(), extra.data(), 1,
                dilation.data()),
           {1, 1, 1, 1, 8}, spread);
}

TEST(COps, NormsUpdateTheirStatistics) {
    const Handle x = floats({1, 1, 2}, {1, 5});
    const Handle mean = floats({1}, {0});
    const Handle variance = floats({1}, {0});
    const Handle weight = floats({1}, {3});
    const Handle bias = floats({1}, {10});
    expect(made(muster_instance_norm, x.get(), weight.get(), bias.get(), mean.get(), variance.get(), 1, 0.5, 0.0),
           {1, 1, 2}, {7, 13});
    expect(mean, {1}, {1.5});
    expect(variance, {1}, {4});
    expect(made(muster_instance_norm, x.get(), nullptr, nullptr, mean.get(), variance.get(), 0, 0.5, 0.0), {1, 1, 2},
           {-0.25, 1.75});
    const int64_t line = 2;
    expect(made(muster_layer_norm, x.get(), &line, 1, floats({2}, {1, 2}).get(), floats({2}).get(), 12.0), {1, 1, 2},
           {-0.5, 2});
}

TEST(COps, PixelsAndAttention) {
    const Handle shuffled = made(muster_pixel_shuffle, floats({4, 1, 2}).get(), 2);
    expect(shuffled, {1, 2, 4}, {0, 2, 1, 3, 4, 6, 5, 7});
    expect(made(muster_pixel_unshuffle, shuffled.get(), 2), {4, 1, 2}, {0, 1, 2, 3, 4, 5, 6, 7});

    const Handle row = floats({1, 1, 1, 5});
    const Handle grid = floats({1, 1, 2, 2}, {0.125, 0, 1.5, 0});
    const auto sample = [&](int mode, int padding) {
        return made(muster_grid_sample, row.get(), grid.get(), mode, padding, 1);
    };
    expect(sample(MUSTER_GRID_BILINEAR, MUSTER_GRID_ZEROS), {1, 1, 1, 2}, {2.25, 0});
    expect(sample(MUSTER_GRID_NEAREST, MUSTER_GRID_BORDER), {1, 1, 1, 2}, {2, 4});
    expect(sample(MUSTER_GRID_BICUBIC, MUSTER_GRID_REFLECTION), {1, 1, 1, 2}, {2.296875, 3});

    const Handle x = floats({2, 1});
    const double scale = std::log(3);
    expect(made(muster_scaled_dot_product_attention, x.get(), x.get(), x.get(), nullptr, 0.0, 1, &scale), {2, 1},
           {0, 0.75});
    const Handle mask = floats({2, 2}, {-INFINITY, 0, -INFINITY, -INFINITY});
    expect(made(muster_scaled_dot_product_attention, x.get(), x.get(), x.get(), mask.get(), 0.0, 0, nullptr), {2, 1},
           {1, 0});
}

TEST(COps, RunByName) {
    const Handle x = floats({1, 4});
    const muster_tensor* input = x.get();
    const Pair amounts{1, 0};
    const std::array attributes{muster_attribute{"pad", MUSTER_ATTRIBUTE_INTEGERS, {.integers = amounts.data()}, 2},
                                muster_attribute{"mode", MUSTER_ATTRIBUTE_TEXT, {.text = "constant"}},
                                muster_attribute{"value", MUSTER_ATTRIBUTE_REAL, {.real = 0.3}}};
    std::array<muster_tensor*, 2> outputs{};
    ok(muster_op_run("pad", "cpu", &input, 1, attributes.data(), 3, outputs.data(), 1));
    expect({outputs[0], muster_tensor_free}, {1, 5}, {0.3F, 0, 1, 2, 3});

    const muster_attribute k{"k", MUSTER_ATTRIBUTE_INTEGER, {2}};
    ok(muster_op_run("topk", nullptr, &input, 1, &k, 1, outputs.data(), 2));
    expect({outputs[0], muster_tensor_free}, {1, 2}, {3, 2});
    muster_tensor_free(outputs[1]);

    fails(muster_op_run("topk", nullptr, &input, 1, &k, 1, outputs.data(), 1), "2 outputs");
    fails(muster_op_run("add", nullptr, &input, 1, nullptr, 0, outputs.data(), 1), "[add] takes 2 inputs, not 1");
    fails(muster_op_run("summon", nullptr, &input, 1, nullptr, 0, outputs.data(), 1), "[summon]");
    fails(muster_op_run("relu", "abacus:0", &input, 1, nullptr, 0, outputs.data(), 1), "abacus",
          MUSTER_ERROR_DEVICE_UNAVAILABLE);
    const char* first = nullptr;
    ok(muster_op_name(0, &first));
    EXPECT_STREQ(first, "abs");
}

TEST(CDevices, MemoryIsCountedAndLimited) {
    muster_device_info device{sizeof device};
    ok(muster_device_at(0, &device));
    EXPECT_STREQ(device.key, "cpu");
    muster_memory_info before{sizeof before};
    muster_memory_info after{sizeof after};
    ok(muster_memory_stats("cpu", &before));
    const Handle held = floats({1000});
    ok(muster_memory_stats("cpu", &after));
    EXPECT_GE(after.active, before.active + 4000);

    const int64_t size = 1 << 24;
    muster_tensor* out = nullptr;
    ok(muster_set_memory_limit("cpu", after.reserved));
    fails(muster_tensor_empty(MUSTER_F32, &size, 1, &out), "cpu", MUSTER_ERROR_OUT_OF_MEMORY);
    ok(muster_set_memory_limit("cpu", MUSTER_NO_MEMORY_LIMIT));
    EXPECT_EQ(shape_of(made(muster_tensor_empty, MUSTER_F32, &size, 1)), Sizes{size});
}

TEST(CModels, DescribeThemselvesAndRun) {
    const std::string bytes = relu_model();
    const muster_model_options options{sizeof options, "cpu", 1, MUSTER_PRECISION_STRICT};
    muster_model* model = nullptr;
    ok(muster_model_from_bytes(bytes.data(), bytes.size(), &options, &model));
    muster_value_info info{sizeof info};
    ok(muster_model_input(model, 0, &info));
    EXPECT_STREQ(info.name, "x");
    EXPECT_EQ(info.dtype, MUSTER_F32);
    EXPECT_EQ(Sizes(info.shape, info.shape + info.rank), (Sizes{-1, 2}));

    const Handle x = floats({1, 2}, {-1, 2});
    const muster_tensor* input = x.get();
    muster_tensor* output = nullptr;
    ok(muster_model_run(model, &input, 1, &output, 1));
    muster_model_free(model);
    expect({output, muster_tensor_free}, {1, 2}, {0, 2});
    fails(muster_model_load("absent.onnx", nullptr, &model), "absent.onnx", MUSTER_ERROR_IO);
}

}  // namespace
}  // namespace muster::testing
