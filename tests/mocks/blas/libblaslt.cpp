// cuBLASLt, or with HIP defined hipBLASLt. Everything is by columns.

#include <bit>
#include <cmath>
#include <string_view>

#include "base/half.hpp"
#include "mocks/cuda_core/libraries.hpp"

#ifdef HIP
#define MOCK_BLAS(name, function) MOCK_EXPORT(hipblasLt##name, function)
#define NAME(name) "hipblasLt" name
#define NUMBER(in_cuda, in_hip) in_hip
#else
#define MOCK_BLAS(name, function) MOCK_EXPORT(cublasLt##name, function)
#define NAME(name) "cublasLt" name
#define NUMBER(in_cuda, in_hip) in_cuda
#endif

namespace mock {
namespace {

enum Number : int {
    uninitialized = 1,
    allocation_failed = NUMBER(3, 2),
    bad_value = NUMBER(7, 3),
    execution_failed = NUMBER(13, 5),
    unsupported = NUMBER(15, 7),
    transposed = NUMBER(1, 112),
    compute_f32 = NUMBER(68, 2),
    compute_f64 = NUMBER(70, 7),
    compute_tf32 = NUMBER(77, 6),
    form_of_a = NUMBER(3, 0),
    form_of_b = NUMBER(4, 1),
    epilogue = NUMBER(7, 2),
    bias_address = NUMBER(8, 3),
    batch_count = NUMBER(5, 0),
    batch_stride = NUMBER(6, 1),
    algorithm_words = NUMBER(8, 3),
    most_workspace = 1,
    alignment_of_a = 5,
    with_relu = 2,
    with_bias = 4,
};
enum Type : int { f32 = 0, f64 = 1, f16 = 2, bf16 = 14 };

constexpr std::int64_t workspace_bytes = 1024;

bool behaves(std::string_view how) { return setting("MOCK_BLAS") == how; }
size_t size_of(int type) { return type == f64 ? 8 : type == f32 ? 4 : 2; }

struct Attributes {
    std::int64_t get(int attribute, std::int64_t otherwise = 0) const {
        return values.contains(attribute) ? values.at(attribute) : otherwise;
    }
    std::map<int, std::int64_t> values;
};

struct Operation : Attributes {
    int compute;
};

struct Layout : Attributes {
    int type;
    std::int64_t rows, columns, leading;
};

struct Matrix : Layout {
    const void* data;
    bool is_transposed = false;

    std::int64_t batch() const { return get(batch_count, 1); }
    Bytes bytes() const { return {data, ((batch() - 1) * step + (columns - 1) * leading + rows) * size_of(type)}; }
    std::int64_t at(std::int64_t item, std::int64_t row, std::int64_t column) const {
        return item * step + (is_transposed ? column + row * leading : row + column * leading);
    }
    std::int64_t step = get(batch_stride);
};

double load(int type, const void* data, std::int64_t at) {
    if (type == f32) return static_cast<const float*>(data)[at];
    if (type == f64) return static_cast<const double*>(data)[at];
    return type == f16 ? float(static_cast<const muster::Float16*>(data)[at])
                       : float(static_cast<const muster::BFloat16*>(data)[at]);
}

void store(int type, void* data, std::int64_t at, double value) {
    const auto single = static_cast<float>(value);
    if (type == f32) static_cast<float*>(data)[at] = single;
    if (type == f64) static_cast<double*>(data)[at] = value;
    if (type == f16) static_cast<muster::Float16*>(data)[at] = muster::Float16(single);
    if (type == bf16) static_cast<muster::BFloat16*>(data)[at] = muster::BFloat16(single);
}

int status_of(int code) {
    if (code == 0) return 0;
    return code == out_of_memory     ? allocation_failed
           : code == invalid_value   ? bad_value
           : code == invalid_context ? uninitialized
                                     : execution_failed;
}

int create(Card** handle) {
    return status_of(mockServe(NAME("Create"), [&](Card& card) { *handle = &card; }));
}

int destroy(Card*) {
    return status_of(mockServe(NAME("Destroy"), [](Card&) {}));
}

int create_operation(Operation** operation, int compute, int scale_type) {
    if (scale_type != (compute == compute_f64 ? f64 : f32)) return bad_value;
    *operation = new Operation{{}, compute};
    return 0;
}

int create_layout(Layout** layout, int type, std::int64_t rows, std::int64_t columns, std::int64_t leading) {
    if (leading < rows) return bad_value;
    *layout = new Layout{{}, type, rows, columns, leading};
    return 0;
}

int create_preference(Attributes** preference) {
    *preference = new Attributes;
    return 0;
}

template <class T>
int discard(T* object) {
    delete object;
    return 0;
}

/// `Wide` is the only attribute that has eight bytes.
template <int Wide>
int set(Attributes* object, int attribute, const void* value, size_t bytes) {
    if (bytes != (attribute == Wide ? 8 : 4)) return bad_value;
    std::memcpy(&(object->values[attribute] = 0), value, bytes);
    return 0;
}

/// The algorithm holds the alignment that it relies on: of a, b, c, d and the bias.
int choose(Card* card, Operation* operation, Layout* a, Layout* b, Layout* c, Layout* d, Attributes* preference, int,
           std::uint64_t* result, int* found) {
    const bool is_half = a->type == f16 || a->type == bf16;
    const bool suits_compute =
        a->type == f64 ? operation->compute == compute_f64
                       : operation->compute == compute_f32 || (operation->compute == compute_tf32 && !is_half);
    const std::string architecture = card->text("architecture");
    const bool lacks_bf16 = architecture.starts_with("sm_") && std::stoi(architecture.substr(3)) < 80;
    *found = 0;
    if (!suits_compute || b->type != a->type || c->type != d->type ||
        (d->type != a->type && !(is_half && d->type == f32)) || (a->type == bf16 && lacks_bf16) ||
        behaves("no_algorithms"))
        return unsupported;

    std::fill_n(result, algorithm_words, 0);
    auto* alignments = reinterpret_cast<std::uint16_t*>(result);
    for (int i = 0; i < 4; ++i) alignments[i] = preference->get(alignment_of_a + i, NUMBER(256, 16));
    alignments[4] = 1 << std::countr_zero(static_cast<std::uint64_t>(operation->get(bias_address) | 256));
    result[algorithm_words] = std::min(workspace_bytes, preference->get(most_workspace));
    *found = 1;
    return 0;
}

void compute(const Operation& operation, const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d,
             double beta) {
    const std::int64_t depth = a.is_transposed ? a.rows : a.columns, chosen = operation.get(epilogue);
    const auto* bias = reinterpret_cast<const void*>(operation.get(bias_address));
    const auto factor = [&](const Matrix& matrix, std::int64_t at) {
        const double value = load(matrix.type, matrix.data, at);
        if (operation.compute != compute_tf32) return value;
        return double{std::bit_cast<float>(
            (std::bit_cast<std::uint32_t>(static_cast<float>(value)) + 0xfff * (value == value)) & ~0x1fffU)};
    };
    const bool skips_a_step = behaves("wrong"), drops_nan = behaves("relu_drops_nan");
    std::vector<double> left(d.rows * depth), right(depth);
    for (std::int64_t item = 0; item < d.batch(); ++item) {
        for (std::int64_t i = 0; i < d.rows * depth; ++i) left[i] = factor(a, a.at(item, i / depth, i % depth));
        for (std::int64_t column = 0; column < d.columns; ++column) {
            for (std::int64_t k = 0; k < depth; ++k) right[k] = factor(b, b.at(item, k, column));
            for (std::int64_t row = 0; row < d.rows; ++row) {
                double sum = beta != 0 ? beta * load(c.type, c.data, c.at(item, row, column)) : 0;
                for (std::int64_t k = skips_a_step; k < depth; ++k) sum += left[row * depth + k] * right[k];
                if ((chosen & with_bias) != 0) sum += load(d.type, bias, row);
                if ((chosen & with_relu) != 0 && (sum < 0 || (drops_nan && std::isnan(sum)))) sum = 0;
                store(d.type, const_cast<void*>(d.data), d.at(item, row, column), sum);
            }
        }
    }
}

/// Only for alpha = 1.
int multiply(Card* handle, Operation* operation, const void* alpha, const void* a_data, Layout* a_layout,
             const void* b_data, Layout* b_layout, const void* beta, const void* c_data, Layout* c_layout, void* d_data,
             Layout* d_layout, const std::uint16_t* alignments, void* workspace, size_t bytes, Stream* stream) {
    const Matrix a{*a_layout, a_data, operation->get(form_of_a) == transposed};
    const Matrix b{*b_layout, b_data, operation->get(form_of_b) == transposed};
    const Matrix c{*c_layout, c_data}, d{*d_layout, d_data};
    const auto [rows, depth] = a.is_transposed ? std::pair(a.columns, a.rows) : std::pair(a.rows, a.columns);
    const auto [b_depth, columns] = b.is_transposed ? std::pair(b.columns, b.rows) : std::pair(b.rows, b.columns);
    if (rows != d.rows || columns != d.columns || depth != b_depth || c.rows != rows || c.columns != columns ||
        a.batch() != d.batch() || b.batch() != d.batch() || c.batch() != d.batch())
        return bad_value;

    std::vector touched{a.bytes(), b.bytes(), c.bytes(), d.bytes()};
    if ((operation->get(epilogue) & with_bias) != 0)
        touched.push_back({reinterpret_cast<void*>(operation->get(bias_address)), rows * size_of(d.type)});
    for (size_t i = 0; i < touched.size(); ++i) {
        if (reinterpret_cast<std::uintptr_t>(touched[i].address) % alignments[i] != 0) return unsupported;
    }
    const int scale_type = operation->compute == compute_f64 ? f64 : f32;
    if (load(scale_type, alpha, 0) != 1) return unsupported;
    if (bytes < workspace_bytes || reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return bad_value;

    const bool uses_tensor_cores = size_of(a.type) == 2 || operation->compute == compute_tf32;
    return status_of(mockServe(NAME("Matmul"), [&, flops = 2.0 * rows * columns * depth * d.batch()](Card& card) {
        need(&card == handle, invalid_context);
        // Like a real product that is split along its depth, this is two kernels that share the workspace.
        auto* const note = static_cast<const void**>(workspace);
        mockEnqueue(stream, "blas_prepare", {{workspace, bytes}}, [=] { *note = d_data; });
        const auto run = [=, operation = *operation, beta = load(scale_type, beta, 0)] {
            if (*note == d_data) compute(operation, a, b, c, d, beta);
        };
        mockEnqueue(stream, uses_tensor_cores ? "blas_gemm/mma" : "blas_gemm", touched, run, flops);
    }));
}

}  // namespace

MOCK_BLAS(Create, create);
MOCK_BLAS(Destroy, destroy);
MOCK_BLAS(MatmulDescCreate, create_operation);
MOCK_BLAS(MatmulDescSetAttribute, &set<bias_address>);
MOCK_BLAS(MatmulDescDestroy, &discard<Operation>);
MOCK_BLAS(MatrixLayoutCreate, create_layout);
MOCK_BLAS(MatrixLayoutSetAttribute, &set<batch_stride>);
MOCK_BLAS(MatrixLayoutDestroy, &discard<Layout>);
MOCK_BLAS(MatmulPreferenceCreate, create_preference);
MOCK_BLAS(MatmulPreferenceSetAttribute, &set<most_workspace>);
MOCK_BLAS(MatmulPreferenceDestroy, &discard<Attributes>);
MOCK_BLAS(MatmulAlgoGetHeuristic, choose);
MOCK_BLAS(Matmul, multiply);

}  // namespace mock
