// cuBLASLt and hipBLASLt as the drivers call them.

#include <random>

#include "base/half.hpp"
#include "cuda/rig.hpp"

namespace muster::testing {
namespace {

/// Small whole numbers, whose products and sums every type holds exactly.
template <class T>
void expect_exact_products(const std::string& family, DType dtype) {
    Mock mock(family);
    Rig rig(mock);
    std::mt19937 random(1);
    const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
    for (int round = 0; round < 32; ++round) {
        hal::Gemm shape{dtype, 1 + below(3), 1 + below(4), 1 + below(4), 1 + below(5)};
        shape.is_aligned = family == "hip" || below(2) == 0;
        shape.has_bias = below(2) == 0;
        shape.has_relu = below(2) == 0;
        const auto lay_out = [&](hal::Gemm::Matrix& matrix, int64_t rows, int64_t columns, bool is_transposed) {
            const auto [lines, length] = is_transposed ? std::pair(columns, rows) : std::pair(rows, columns);
            matrix = {is_transposed, lines == 1 ? 0 : length + below(3), below(2) * 40};
            std::vector<T> values;
            for (int i = 0; i < 121; ++i) values.emplace_back(static_cast<float>(below(7) - 3));
            return values;
        };
        hal::Gemm::Matrix row, beside;
        const std::vector<T> a = lay_out(shape.a, shape.rows, shape.depth, below(2) == 0);
        const std::vector<T> b = lay_out(shape.b, shape.depth, shape.columns, below(2) == 0);
        const std::vector<T> bias = lay_out(row, 1, shape.columns, false);
        const std::vector<T> residual = lay_out(beside, shape.rows, shape.columns, false);
        if (below(2) == 0) shape.residual = beside;

        const int64_t first = shape.is_aligned ? 0 : 1;
        const auto at = [&](const std::vector<T>& values, const hal::Gemm::Matrix& matrix, int64_t item, int64_t i,
                            int64_t j) {
            if (matrix.is_transposed) std::swap(i, j);
            return static_cast<float>(values.at(first + item * matrix.batch_stride + i * matrix.leading_stride + j));
        };
        const int64_t count = shape.batch * shape.rows * shape.columns;
        const int64_t offset = first * static_cast<int64_t>(sizeof(T));
        std::vector slots{rig.upload(a), rig.upload(b), rig.upload(bias), rig.upload(residual),
                          rig.allocate(count * sizeof(T))};
        const hal::Command command =
            rig.product(shape, {{0, offset}, {1, offset}, {2, offset}, {3, offset}, {4}}, slots);
        ASSERT_NE(command.kernel, nullptr);
        rig.queue->submit({&command, 1}, slots);
        const std::vector<T> c = rig.download<T>(slots[4], count);
        for (int64_t n = 0; n < count; ++n) {
            const int64_t item = n / shape.columns / shape.rows, i = n / shape.columns % shape.rows,
                          j = n % shape.columns;
            float sum =
                (shape.has_bias ? at(bias, row, 0, 0, j) : 0) + (shape.residual ? at(residual, beside, item, i, j) : 0);
            for (int64_t k = 0; k < shape.depth; ++k) sum += at(a, shape.a, item, i, k) * at(b, shape.b, item, k, j);
            ASSERT_EQ(static_cast<float>(c[n]), shape.has_relu ? std::max(sum, 0.0F) : sum)
                << family << ", round " << round;
        }
    }
}

TEST(Blas, MultipliesRowMajorBatchesInEveryLayoutAndTypeWithEveryEpilogue) {
    for (const char* family : {"cuda", "hip"}) {
        expect_exact_products<float>(family, DType::f32);
        expect_exact_products<double>(family, DType::f64);
        expect_exact_products<Float16>(family, DType::f16);
        expect_exact_products<BFloat16>(family, DType::bf16);
    }
}

TEST(Blas, LosesPrecisionOnlyWhereThatIsAllowed) {
    Mock cuda;
    Rig rig(cuda);
    const float fine = 1 + 0x1p-20F;
    std::vector slots{rig.upload(Floats{fine}), rig.upload(Floats{1}), rig.allocate(4)};
    for (const bool is_allowed : {false, true}) {
        const hal::Gemm gemm{.rows = 1, .columns = 1, .depth = 1, .allows_reduced_precision = is_allowed};
        const hal::Command command = rig.product(gemm, {{0}, {1}, {}, {}, {2}}, slots);
        rig.queue->submit({&command, 1}, slots);
        EXPECT_EQ(rig.download(slots[2], 1)[0], is_allowed ? 1 : fine);
    }
}

TEST(Blas, DeclinesWhatItCannotTake) {
    Mock cuda;
    Rig rig(cuda);
    const hal::Gemm::Matrix plain{false, 4};
    for (const hal::Gemm& product :
         {hal::Gemm{DType::i32, 1, 4, 4, 4, plain, plain}, hal::Gemm{DType::f32, 1, 4, 4, 4, plain, plain, DType::f16},
          hal::Gemm{DType::f32, 1, 4, 4, 0, plain, plain},
          hal::Gemm{DType::f32, 1, int64_t{1} << 31, 4, 4, plain, plain},
          hal::Gemm{DType::f32, 1, 4, 4, 4, {false, 0}, plain},
          hal::Gemm{DType::f32, 2, 4, 4, 4, plain, {false, 4, -16}}}) {
        EXPECT_EQ(rig.device->vendor_gemm(product).kernel, nullptr);
    }
    EXPECT_NE(rig.device->vendor_gemm({DType::f16, 1, 4, 4, 4, plain, plain}).kernel, nullptr);
}

TEST(Blas, DeclinesAReluThatWouldLoseNan) {
    const Setting setting("MOCK_BLAS", "relu_drops_nan");
    Mock cuda;
    Rig rig(cuda);
    hal::Gemm gemm{.rows = 4, .columns = 4, .depth = 4, .a = {false, 4}, .b = {false, 4}, .has_bias = true};
    EXPECT_NE(rig.device->vendor_gemm(gemm).kernel, nullptr);
    gemm.has_relu = true;
    EXPECT_EQ(rig.device->vendor_gemm(gemm).kernel, nullptr);
}

}  // namespace
}  // namespace muster::testing
