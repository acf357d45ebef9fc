#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/ranking.hpp"
#include "cli/statistics.hpp"
#include "sys/output_file.hpp"

namespace muster::cli {

/// Takes the outputs batch by batch, and keeps in memory only what will be printed.
class Outputs {
public:
    struct Wanted {
        std::optional<std::filesystem::path> file;
        std::optional<Ranker> ranker;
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

    /// Host tensors. From the second batch on they must match the first beyond their first axis; `origin` names the
    /// batch if they do not.
    void add(const NamedTensors& batch, const std::string& origin);

    /// In the model's order.
    const std::vector<Joined>& joined() const { return joined_; }

    /// Call it once, after the last batch. Nothing unless a ranker was wanted.
    std::optional<Ranking> finish_ranking();

    /// Writes the file, and the rows file beside it or, without images, removes that. An interrupt leaves both as
    /// they were.
    void save(const std::vector<std::string_view>& images) const;

private:
    void rank(const NamedTensors& batch);

    std::vector<ValueInfo> declared_;
    Wanted wanted_;
    std::filesystem::path folder_;  // of the file, with links followed
    std::vector<Joined> joined_;
    Ranking ranking_;
    std::vector<Tensor> scores_;  // of an output whose rows are its classes, which must be ranked together
};

/// The file that names the image of each row of `out`: u.rows.txt for u.npz, and u.npy.rows.txt for u.npy.
std::filesystem::path rows_file_of(std::filesystem::path out);

}  // namespace muster::cli
