#include "cli/tables.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.hpp"
#include "cli/json_output.hpp"
#include "sys/interrupts.hpp"

namespace muster::cli {
namespace {

constexpr int table_version = 1;

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
    return lower_case(path.extension().string()) == extension;
}

/// RFC 4180's quotes, after an apostrophe where a spreadsheet would otherwise run the text as a formula.
std::string csv_text(std::string_view text) {
    std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
    for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
}

/// With the fewest digits that give the element back. JSON has no NaN or infinity.
std::string number_text(DType dtype, const void* data, int64_t index, bool is_json) {
    if (is_unsigned(dtype)) return std::to_string(load_element<std::uint64_t>(dtype, data, index));
    if (!is_float(dtype)) return std::to_string(load_element<int64_t>(dtype, data, index));
    const auto value = load_element<double>(dtype, data, index);
    if (!std::isfinite(value) && is_json) return "null";
    if (std::isnan(value)) return "nan";
    return dtype == DType::f64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

class TableWriter {
public:
    TableWriter(const std::filesystem::path& path, const std::vector<std::string>& images)
        : file_(path), images_(images) {}

    void ranking_as_csv(const Ranking& ranking) {
        const size_t rows = ranking.rows.size();
        put(fmt::format("{},rank,index,label,probability,score\r\n", key(rows)));
        for (size_t row = 0; row < rows; ++row) {
            for (int rank = 0; const Guess& guess : ranking.rows[row]) {
                put(fmt::format("{},{},{},{},{},{}\r\n", csv_key(row, rows), ++rank, guess.index, csv_text(guess.label),
                                static_cast<float>(guess.probability), static_cast<float>(guess.score)));
            }
        }
    }

    void ranking_as_jsonl(const Ranking& ranking) {
        for (size_t row = 0; row < ranking.rows.size(); ++row) {
            begin_object(row, ranking.rows.size());
            put(fmt::format("\"classes\":{}}}\n", json_text(guesses_as_json(ranking.rows[row]))));
        }
    }

    void outputs_as_csv(const std::vector<Outputs::Joined>& outputs) {
        const Rows rows(outputs);
        put(key(rows.count));
        for (const Outputs::Joined& output : outputs) {
            const int64_t width = rows.shape_of(output).numel();
            for (int64_t i = 0; i < width; ++i)
                put(',' + csv_text(width == 1 ? output.name : fmt::format("{}[{}]", output.name, i)));
        }
        for (size_t row = 0; row < rows.count; ++row) {
            put("\r\n" + csv_key(row, rows.count));
            for (const Outputs::Joined& output : outputs) {
                const Tensor part = rows.read(output, row);
                for (int64_t i = 0; i < part.numel(); ++i) put(',' + number_text(output.dtype, part.data(), i, false));
            }
        }
        put("\r\n");
    }

    void outputs_as_jsonl(const std::vector<Outputs::Joined>& outputs) {
        const Rows rows(outputs);
        for (size_t row = 0; row < rows.count; ++row) {
            begin_object(row, rows.count);
            put("\"outputs\":{");
            for (const Outputs::Joined& output : outputs) {
                put((&output == outputs.data() ? "" : ",") + json_text(output.name) + ':');
                int64_t next = 0;
                put_nested(rows.read(output, row), 0, next);
            }
            put("}}\n");
        }
    }

    void commit() {
        file_.write(pending_);
        file_.commit();
    }

private:
    /// Outputs that do not share their first axis make one row.
    struct Rows {
        explicit Rows(const std::vector<Outputs::Joined>& outputs)
            : are_shared(std::ranges::all_of(outputs,
                                             [&](const Outputs::Joined& each) {
                                                 return !each.shape.empty() && each.shape[0] == outputs[0].shape[0];
                                             })),
              count(are_shared ? static_cast<size_t>(outputs[0].shape[0]) : 1) {}

        Shape shape_of(const Outputs::Joined& output) const {
            return output.shape.sub(are_shared ? 1 : 0, output.shape.rank());
        }

        Tensor read(const Outputs::Joined& output, size_t row) const {
            Tensor part = Tensor::empty(output.dtype, shape_of(output), "cpu");
            output.elements->read(row * part.nbytes(), {static_cast<std::byte*>(part.data()), part.nbytes()});
            return part;
        }

        bool are_shared;
        size_t count;
    };

    bool are_images(size_t rows) const { return !images_.empty() && images_.size() == rows; }
    const char* key(size_t rows) const { return are_images(rows) ? "file" : "row"; }
    std::string csv_key(size_t row, size_t rows) const {
        return are_images(rows) ? csv_text(images_[row]) : std::to_string(row);
    }

    void begin_object(size_t row, size_t rows) {
        put(fmt::format(R"({{"version":{},"{}":{},)", table_version, key(rows),
                        json_text(are_images(rows) ? Json(images_[row]) : Json(row))));
    }

    void put_nested(const Tensor& tensor, int axis, int64_t& next) {
        if (axis == tensor.shape().rank()) return put(number_text(tensor.dtype(), tensor.data(), next++, true));
        put("[");
        for (int64_t i = 0; i < tensor.shape()[axis]; ++i) {
            if (i > 0) put(",");
            put_nested(tensor, axis + 1, next);
        }
        put("]");
    }

    void put(std::string_view text) {
        pending_ += text;
        if (pending_.size() < 1 << 16) return;
        DeferredInterrupts::check();
        file_.write(std::exchange(pending_, {}));
    }

    OutputFile file_;
    const std::vector<std::string>& images_;
    std::string pending_;
};

}  // namespace

bool is_table_file(const std::filesystem::path& path) {
    return has_extension(path, ".csv") || has_extension(path, ".jsonl");
}

void write_table(const std::filesystem::path& path, const std::vector<Outputs::Joined>& outputs,
                 const FileResults& results) {
    TableWriter writer(path, results.images);
    const bool is_csv = has_extension(path, ".csv");
    if (results.ranking) {
        is_csv ? writer.ranking_as_csv(*results.ranking) : writer.ranking_as_jsonl(*results.ranking);
    } else {
        is_csv ? writer.outputs_as_csv(outputs) : writer.outputs_as_jsonl(outputs);
    }
    writer.commit();
}

}  // namespace muster::cli
