// A matmul of a few rows by weights in blocks, as in decoding, where all but one row of a tile would be idle. A group
// takes one row and a few columns. Each item reads a word of each column's codes at a time, beside its neighbours'.

CONSTANT(coded_rows_columns, 4);  // which share each load of the data

STRUCT(CodedRowsParameters) {
    Divisor block;
    INDEX(blocks);  // of a column
    INDEX(column_words);
    INDEX(columns);
    INDEX(depth);
    INDEX(bias_step);
    INDEX(residual_row_step);
    INDEX(residual_column_step);
    Activation activation;
};

#ifdef KERNEL

#define WORD_CODES (32 / BITS)

#define BUFFERS(INPUT, OUTPUT) \
    INPUT(data) INPUT(codes) INPUT(bias) INPUT(residual) INPUT(scales) INPUT(zeros) OUTPUT(result)
KERNEL(coded_rows, CodedRowsParameters) {
    const Index runs = (p.columns + coded_rows_columns - 1) / coded_rows_columns;
    const Index row = GROUP_ID / runs;
    const Index first_column = GROUP_ID % runs * coded_rows_columns;
    T sums[coded_rows_columns];
    UNROLL for (int j = 0; j < coded_rows_columns; ++j) sums[j] = 0;

    for (Index first = LOCAL_ID * WORD_CODES; first < p.depth; first += LOCAL_SIZE * WORD_CODES) {
        const Index block = divide(first, p.block).quotient;
        T values[WORD_CODES];
        UNROLL for (int i = 0; i < WORD_CODES; ++i)
            values[i] = AT(data, row * p.depth + lesser(first + i, p.depth - 1));
        UNROLL for (int j = 0; j < coded_rows_columns; ++j) {
            const Index column = lesser(first_column + j, p.columns - 1);
            const u32 all = U32_AT(codes, column * p.column_words + first / WORD_CODES);
            const T scale = AT(scales, column * p.blocks + block);
            const int zero = zeros != NO_POINTER ? int(load_u8(zeros, column * p.blocks + block)) : 1 << (BITS - 1);
            UNROLL for (int i = 0; i < WORD_CODES; ++i) {
                const int code = int((all >> (i * BITS)) & ((1u << BITS) - 1u));
                if (first + i < p.depth) sums[j] += values[i] * (T(code - zero) * scale);
            }
        }
    }

    UNROLL for (int j = 0; j < coded_rows_columns; ++j)
        IN_SHARED(shared_elements, LOCAL_ID * coded_rows_columns + j) = sums[j];
    BARRIER;
    const Index column = first_column + LOCAL_ID;
    if (LOCAL_ID < coded_rows_columns && column < p.columns) {
        T sum = 0;
        for (int item = 0; item < LOCAL_SIZE; ++item)
            sum += IN_SHARED(shared_elements, item * coded_rows_columns + LOCAL_ID);
        const Index beside = row * p.residual_row_step + column * p.residual_column_step;
        AT(result, row * p.columns + column) =
            after_product(sum, bias, column * p.bias_step, residual, beside, p.activation);
    }
}

#endif
