// Makes one valid call of every function, and then spoils each argument in turn.

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <set>
#include <tuple>

#include "capi/handles.hpp"
#include "support/temporary_folder.hpp"

namespace muster::testing {
namespace {

/// An argument for which null, or any number, is valid.
template <class T>
struct Any {
    T value;
    operator T() const { return value; }
};

template <class T>
Any(T) -> Any<T>;

/// Values that no parameter of this type takes.
template <class T>
std::vector<T> bad_values() {
    if constexpr (std::is_same_v<T, const int64_t*>) {
        static const Sizes negative(MUSTER_MAX_RANK, -1);
        static const Sizes lowest(MUSTER_MAX_RANK, INT64_MIN);
        static const Sizes highest(MUSTER_MAX_RANK, INT64_MAX);
        return {nullptr, negative.data(), lowest.data(), highest.data()};
    } else if constexpr (std::is_pointer_v<T>) {
        return {nullptr};
    } else if constexpr (std::is_same_v<T, size_t>) {
        return {1};
    } else {
        return {-100, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
    }
}

class BadArguments : public ::testing::Test {
protected:
    template <class... Parameters, class... Given>
    void spoil(const char* name, muster_error* (*function)(Parameters...), Given... given) {
        SCOPED_TRACE(name);
        tested.insert(name);
        const std::tuple<Parameters...> valid{given...};
        ok(std::apply(function, valid));
        muster_tensor_free(std::exchange(out, nullptr));
        muster_tensor_free(std::exchange(second_out, nullptr));
        muster_model_free(std::exchange(model_out, nullptr));
        [&]<size_t... I>(std::index_sequence<I...>) {
            (spoil_one<I, Given>(function, valid), ...);
        }(std::index_sequence_for<Given...>());
    }

    template <size_t I, class Given, class Function, class Arguments>
    void spoil_one(Function function, Arguments arguments) {
        if constexpr (!requires(Given given) { given.value; }) {
            for (const auto bad : bad_values<std::tuple_element_t<I, Arguments>>()) {
                std::get<I>(arguments) = bad;
                expect_refusal(std::apply(function, arguments), I);
            }
        }
    }

    void expect_refusal(const Outcome& outcome, size_t position) const {
        EXPECT_THAT(outcome.code, ::testing::AnyOf(MUSTER_ERROR_INVALID_ARGUMENT, MUSTER_ERROR_INVALID_FILE))
            << "argument " << position << ": " << outcome.message;
        EXPECT_THAT(outcome.message, ::testing::StartsWith("["));
        EXPECT_TRUE(out == nullptr && model_out == nullptr) << "argument " << position;
    }

    void spoil_devices();
    void spoil_tensors();
    void spoil_ops();
    void spoil_models();

    std::set<std::string> tested;
    muster_tensor* out = nullptr;
    muster_tensor* second_out = nullptr;
    muster_model* model_out = nullptr;
    int number = 0;
    const char* text = nullptr;
};

#define SPOIL(function, ...) spoil(#function, function, __VA_ARGS__)

constexpr Any<std::nullptr_t> absent{nullptr};
constexpr Any flag{0};
constexpr std::array<int64_t, 3> zeros{0, 0, 0};
constexpr std::array<int64_t, 3> ones{1, 1, 1};
constexpr std::array<int64_t, 3> twos{2, 2, 2};
const int64_t* const zero = zeros.data();
const int64_t* const one = ones.data();
const int64_t* const two = twos.data();

void BadArguments::spoil_devices() {
    muster_device_info device{sizeof device};
    muster_memory_info memory{sizeof memory};
    SPOIL(muster_device_count, &number);
    SPOIL(muster_device_at, 0, &device);
    SPOIL(muster_current_device, &text);
    SPOIL(muster_set_current_device, "cpu");
    SPOIL(muster_memory_stats, "cpu", &memory);
    uint64_t pinned = 0;
    SPOIL(muster_pinned_memory, "cpu", &pinned);
    SPOIL(muster_reset_peak_stats, "cpu");
    SPOIL(muster_set_memory_limit, "cpu", Any{MUSTER_NO_MEMORY_LIMIT});
    SPOIL(muster_trim, "cpu");
    tested.insert("muster_set_idle_trim");
    ok(muster_set_idle_trim(10));
    fails(muster_set_idle_trim(-1), "at least 0");
    tested.insert("muster_set_op_precision");
    ok(muster_set_op_precision(MUSTER_PRECISION_STRICT));
    fails(muster_set_op_precision(3), "precision");
    void* handle = nullptr;
    SPOIL(muster_device_native, "cpu", &handle, &handle);
    device.size = 0;
    memory.size += 1;
    fails(muster_device_at(0, &device), "size");
    fails(muster_memory_stats("cpu", &memory), "size");
}

void BadArguments::spoil_tensors() {
    const Handle held = floats({2, 2});
    const muster_tensor* x = held.get();
    std::array<float, 4> data{};
    Sizes sizes(2);
    void* address = nullptr;
    muster_dtype dtype = 0;
    size_t bytes = 0;
    SPOIL(muster_tensor_from_host, data.data(), MUSTER_F32, two, 2, &out);
    SPOIL(muster_tensor_empty, MUSTER_F32, two, 2, &out);
    SPOIL(muster_tensor_wrap, data.data(), MUSTER_F32, two, absent, 2, absent, absent, &out);
    SPOIL(muster_tensor_read, x, data.data(), sizeof data);
    SPOIL(muster_tensor_data, x, &address);
    SPOIL(muster_tensor_native, x, &address, sizes.data());
    SPOIL(muster_tensor_wrap_native, "cpu", data.data(), 0, MUSTER_F32, two, absent, 2, absent, absent, &out);
    SPOIL(muster_tensor_dtype, x, &dtype);
    SPOIL(muster_tensor_device, x, &text);
    SPOIL(muster_tensor_nbytes, x, &bytes);
    SPOIL(muster_tensor_rank, x, &number);
    SPOIL(muster_tensor_shape, x, sizes.data(), Any{2});
    SPOIL(muster_tensor_strides, x, sizes.data(), Any{2});
    SPOIL(muster_tensor_to_device, x, "cpu", flag, &out);
    SPOIL(muster_tensor_cast, x, MUSTER_BF16, &out);
    SPOIL(muster_tensor_contiguous, x, &out);
    for (const int capacity : {-1, 0, 1}) {
        fails(muster_tensor_shape(x, sizes.data(), capacity), "room");
        fails(muster_tensor_strides(x, sizes.data(), capacity), "room");
    }
    const Sizes too_far{INT64_MAX, INT64_MIN};
    expect_refusal(muster_tensor_wrap(data.data(), MUSTER_F32, two, too_far.data(), 2, nullptr, nullptr, &out), 3);
}

void BadArguments::spoil_ops() {
    const std::array held{floats({2, 2, 2}), floats({2, 2, 2, 2}), floats({2, 2, 2, 2, 2}), floats({1, 2, 4}),
                          floats({2, 2})};
    const muster_tensor* x1 = held[0].get();
    const muster_tensor* x2 = held[1].get();
    const muster_tensor* x3 = held[2].get();
    const muster_tensor* columns = held[3].get();
    const muster_tensor* matrix = held[4].get();
    SPOIL(muster_add, x1, x1, &out);
    SPOIL(muster_sub, x1, x1, &out);
    SPOIL(muster_mul, x1, x1, &out);
    SPOIL(muster_div, x1, x1, &out);
    SPOIL(muster_matmul, x1, x1, &out);
    SPOIL(muster_relu, x1, &out);
    SPOIL(muster_gelu, x1, &out);
    SPOIL(muster_softmax, x1, -1, &out);
    SPOIL(muster_transpose, x1, 0, 1, &out);
    SPOIL(muster_conv1d, x1, x1, absent, 1, 0, 1, 1, &out);
    SPOIL(muster_conv2d, x2, x2, absent, one, zero, one, 1, &out);
    SPOIL(muster_conv3d, x3, x3, absent, one, zero, one, 1, &out);
    SPOIL(muster_conv_transpose1d, x1, x1, absent, 1, 0, 0, 1, 1, &out);
    SPOIL(muster_conv_transpose2d, x2, x2, absent, one, zero, zero, 1, one, &out);
    SPOIL(muster_conv_transpose3d, x3, x3, absent, one, zero, zero, 1, one, &out);
    SPOIL(muster_max_pool1d, x1, 2, 1, 0, 1, flag, &out);
    SPOIL(muster_max_pool2d, x2, two, one, zero, one, flag, &out);
    SPOIL(muster_avg_pool1d, x1, 2, 1, 0, flag, flag, &out);
    SPOIL(muster_avg_pool2d, x2, two, one, zero, flag, flag, &out);
    SPOIL(muster_adaptive_avg_pool2d, x2, one, &out);
    SPOIL(muster_adaptive_max_pool2d, x2, one, &out);
    SPOIL(muster_unfold, x2, two, one, zero, one, &out);
    SPOIL(muster_im2col, x2, two, one, zero, one, &out);
    SPOIL(muster_fold, columns, two, one, one, zero, one, &out);
    SPOIL(muster_col2im, columns, two, one, one, zero, one, &out);
    SPOIL(muster_layer_norm, x1, two, 1, absent, absent, Any{1e-5}, &out);
    SPOIL(muster_instance_norm, x1, absent, absent, absent, absent, Any{1}, Any{0.1}, Any{1e-5}, &out);
    SPOIL(muster_pixel_shuffle, x2, 1, &out);
    SPOIL(muster_pixel_unshuffle, x2, 2, &out);
    SPOIL(muster_bilinear, matrix, matrix, x1, absent, &out);
    SPOIL(muster_grid_sample, x2, x2, MUSTER_GRID_BICUBIC, MUSTER_GRID_REFLECTION, flag, &out);
    SPOIL(muster_scaled_dot_product_attention, x1, x1, x1, absent, 0.5, flag, absent, &out);
    SPOIL(muster_all_finite, x1, &number);

    muster_attribute dim{"dim", MUSTER_ATTRIBUTE_INTEGER, {0}};
    SPOIL(muster_op_run, "softmax", absent, &x1, Any{1}, &dim, Any{1}, &out, 1);
    SPOIL(muster_op_count, &number);
    SPOIL(muster_op_name, 0, &text);
    fails(muster_op_run("softmax", nullptr, &x1, -1, &dim, 1, &out, 1), "inputs");
    fails(muster_op_run("softmax", nullptr, &x1, 1, &dim, -1, &out, 1), "attributes");
    for (dim.kind = 0; dim.kind <= MUSTER_ATTRIBUTE_TENSOR + 1; ++dim.kind) {
        dim.count = 1;
        if (dim.kind != MUSTER_ATTRIBUTE_INTEGER)
            fails(muster_op_run("softmax", nullptr, &x1, 1, &dim, 1, &out, 1), "dim");
    }
    dim.name = nullptr;
    fails(muster_op_run("softmax", nullptr, &x1, 1, &dim, 1, &out, 1), "name");
}

void BadArguments::spoil_models() {
    const std::string bytes = relu_model(true);
    const TemporaryFolder folder;
    const std::string path = folder.write("relu.onnx", bytes);
    SPOIL(muster_model_load, path.c_str(), absent, &model_out);
    SPOIL(muster_model_from_bytes, bytes.data(), bytes.size(), absent, &model_out);
    constexpr size_t size = sizeof(muster_model_options);
    const char* const no_name = nullptr;
    for (const muster_model_options& options :
         std::initializer_list<muster_model_options>{{0},
                                                     {size + 8},
                                                     {size, nullptr, -1},
                                                     {size, nullptr, 0, 3},
                                                     {size, nullptr, 0, 0, nullptr, 1},
                                                     {size, nullptr, 0, 0, &no_name, 1},
                                                     {size, nullptr, 0, 0, &no_name, -1}}) {
        expect_refusal(muster_model_load(path.c_str(), &options, &model_out), 1);
        expect_refusal(muster_model_from_bytes(bytes.data(), bytes.size(), &options, &model_out), 2);
    }

    muster_model* model = nullptr;
    ok(muster_model_load(path.c_str(), nullptr, &model));
    const Handle held = floats({3, 2});
    const muster_tensor* x = held.get();
    muster_value_info info{sizeof info};
    SPOIL(muster_model_input_count, model, &number);
    SPOIL(muster_model_output_count, model, &number);
    SPOIL(muster_model_input, model, 0, &info);
    SPOIL(muster_model_output, model, 0, &info);
    SPOIL(muster_model_overridable_count, model, &number);
    SPOIL(muster_model_overridable, model, 0, &info);
    const char* key = nullptr;
    SPOIL(muster_model_metadata_count, model, &number);
    SPOIL(muster_model_metadata, model, 0, &key, &text);
    EXPECT_EQ(std::to_string(number) + " " + key + " " + text, "1 task none");
    SPOIL(muster_model_value_flags, model, "x", &number);
    SPOIL(muster_model_score_kind, model, "y", &number);
    SPOIL(muster_model_run, model, &x, 1, &out, 1);
    SPOIL(muster_rank, x, Any{1}, MUSTER_SCORES_LOGITS, &out, &second_out);
    fails(muster_rank(x, 0, MUSTER_SCORES_LOGITS, &out, &second_out), "at least 1");
    muster_report* report = nullptr;
    muster_device_share share{sizeof share};
    double seconds = 0;
    SPOIL(muster_model_report, model, &report);
    SPOIL(muster_report_seconds, report, &seconds);
    SPOIL(muster_report_device_count, report, &number);
    SPOIL(muster_report_device, report, 0, &share);
    SPOIL(muster_report_note_count, report, &number);
    muster_report_free(report);

    const Handle row = floats({2});  // without its batch axis, which makes a note
    x = row.get();
    ok(muster_model_run(model, &x, 1, &out, 1));
    muster_tensor_free(std::exchange(out, nullptr));
    ok(muster_model_report(model, &report));
    SPOIL(muster_report_note, report, 0, &text);
    muster_report_free(report);
    x = nullptr;
    info.size = 0;
    fails(muster_model_run(model, &x, 1, &out, 1), "x is null");
    fails(muster_model_input(model, 0, &info), "size");
    muster_model_free(model);
}

/// The tests of the other headers' functions spoil their arguments themselves.
std::set<std::string> fallible_functions() {
    const std::string start = "MUSTER_API muster_error* ";
    std::set<std::string> names;
    for (const std::string topic : {"devices", "memory", "models", "native", "ops", "tensors"}) {
        std::ifstream header("include/muster/c/" + topic + ".h");
        for (std::string line; std::getline(header, line);) {
            if (line.starts_with(start)) names.insert(line.substr(start.size(), line.find('(') - start.size()));
        }
    }
    return names;
}

TEST_F(BadArguments, EveryFunctionRefusesNullsBadEnumsAndBadSizes) {
    spoil_devices();
    spoil_tensors();
    spoil_ops();
    spoil_models();
    EXPECT_EQ(tested, fallible_functions());
}

}  // namespace
}  // namespace muster::testing
