#include "cli/outputs.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/tables.hpp"
#include "formats/array_files.hpp"
#include "formats/file_kind.hpp"
#include "sys/interrupts.hpp"
#include "sys/output_file.hpp"

namespace muster::cli {

namespace fs = std::filesystem;

fs::path rows_file_of(fs::path out) {
    if (out.extension() == ".npz") out.replace_extension();
    return out += ".rows.txt";
}

Outputs::Outputs(std::vector<ValueInfo> declared, Wanted wanted)
    : declared_(std::move(declared)), wanted_(std::move(wanted)) {
    if (!wanted_.file) return;
    if (!is_table_file(*wanted_.file)) {
        const formats::FileKind kind = formats::kind_by_extension(*wanted_.file);
        require(kind != formats::FileKind::other && kind < formats::FileKind::jpeg,
                "cannot write '{}': the name must end in .npz, .safetensors, .npy, .csv or .jsonl",
                wanted_.file->string());
        formats::check_array_file_name(*wanted_.file, declared_.size());
    }
    const DeferredInterrupts deferred;
    folder_ = OutputFile(*wanted_.file).folder();
}

void Outputs::add(const NamedTensors& batch) {
    for (size_t i = 0; i < declared_.size(); ++i) {
        const Tensor& part = batch.at(declared_[i].name);
        if (i == joined_.size()) {
            joined_.push_back({declared_[i].name, part.dtype(), part.shape(), {}, std::make_unique<Spool>(folder_)});
        } else {
            joined_[i].shape[0] += part.shape()[0];
        }
        if (wanted_.statistics) joined_[i].statistics.add(part);
        if (!wanted_.file) continue;
        const std::span bytes(static_cast<const std::byte*>(part.data()), part.nbytes());
        delivering(*wanted_.file, [&] { joined_[i].elements->append(bytes); });
    }
}

void Outputs::save(const FileResults& results) const {
    const std::vector<std::string>& images = results.images;
    const fs::path& file = wanted_.file.value();
    formats::StoredArrays arrays;
    for (const Joined& output : joined_) {
        arrays[output.name] = {output.dtype, output.shape, [&](std::uint64_t offset, std::span<std::byte> target) {
                                   DeferredInterrupts::check();
                                   output.elements->read(offset, target);
                               }};
    }
    // Until now no file had a name, so an interrupt could simply end the process.
    const DeferredInterrupts deferred;
    if (is_table_file(file)) return delivering(file, [&] { write_table(file, joined_, results); });
    delivering(file, [&] {
        // The rows are staged first and committed last, so that a full disk leaves the old pair of files together.
        std::optional<OutputFile> rows;
        if (!images.empty()) rows.emplace(rows_file_of(file));
        std::string lines;
        for (const std::string& image : images) {
            lines += printable(image) + '\n';
            if (lines.size() >= 1 << 16 || &image == &images.back()) rows->write(std::exchange(lines, {}));
        }
        if (rows) rows->flush();
        std::error_code absent;
        const bool replaces_outputs = fs::exists(file, absent);
        formats::write_stored_arrays(file, std::move(arrays));
        if (rows) {
            rows->commit();
        } else if (replaces_outputs && fs::is_regular_file(rows_file_of(file), absent)) {
            fs::remove(rows_file_of(file));  // it described the outputs that are now gone
        }
    });
}

}  // namespace muster::cli
