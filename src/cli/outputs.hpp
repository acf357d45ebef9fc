#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>
#include "cli/comparison.hpp"
#include "cli/statistics.hpp"
#include "muster/files.hpp"
#include "muster/model.hpp"
#include "sys/output_file.hpp"

namespace muster::cli {

/// Takes the outputs batch by batch, and keeps in memory only what will be printed.
class Outputs {
public:
    struct Wanted {
        std::optional<std::filesystem::path> file;
        bool statistics = false;
    };

    /// One output, with all batches joined.
    struct Joined {
        std::string name;
        DType dtype = DType::f32;
        Shape shape;
        Statistics statistics;
        std::unique_ptr<Spool> elements;
    };

    /// Throws if the file cannot be written, which is better learnt before a long run than after it.
    Outputs(std::vector<ValueInfo> declared, Wanted wanted);

    /// As a FileBatch has them.
    void add(const NamedTensors& batch);

    /// In the model's order.
    const std::vector<Joined>& joined() const { return joined_; }

    /// Writes the file. Beside one of arrays it writes the rows file or, without images, removes that. An interrupt
    /// leaves both as they were.
    void save(const FileResults& results) const;

private:
    std::vector<ValueInfo> declared_;
    Wanted wanted_;
    std::filesystem::path folder_;  // of the file, with links followed
    std::vector<Joined> joined_;
};

/// The file that names the image of each row of `out`: u.rows.txt for u.npz, and u.npy.rows.txt for u.npy.
std::filesystem::path rows_file_of(std::filesystem::path out);

/// What was done to the inputs, and what was left out, on stderr.
void tell_about(const FileResults& result);

/// One line for each guess.
void print_ranking(const FileResults& result, const Ranking& ranking);

/// Each output's type, shape, range and first values.
void print_summary(const Outputs& outputs);

Json guesses_as_json(const std::vector<Guess>& guesses);

void print_as_json(const Outputs& outputs, const FileResults& result, const std::vector<Comparison>& comparisons);

}  // namespace muster::cli
