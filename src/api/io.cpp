#include "muster/io.hpp"

#include "base/error.hpp"
#include "formats/array.hpp"
#include "formats/array_files.hpp"
#include "formats/file_kind.hpp"
#include "formats/labels.hpp"

namespace muster {

Tensor load_tensor(const std::filesystem::path& path) {
    const NamedTensors tensors = load_tensors(path);
    require(tensors.size() == 1, "'{}' holds {} tensors, not one", path.string(), tensors.size());
    return tensors.begin()->second;
}

NamedTensors load_tensors(const std::filesystem::path& path) try {
    NamedTensors tensors;
    for (auto& [name, array] : formats::read_arrays(path)) tensors.emplace(name, adopt(std::move(array)));
    return tensors;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("load_tensors");
}

void save_tensor(const std::filesystem::path& path, const Tensor& tensor) try {
    require(formats::kind_by_extension(path) == formats::FileKind::npy,
            "cannot write a tensor without a name to '{}': the file's name must end in .npy", path.string());
    save_tensors(path, {{"", tensor}});
} catch (const std::bad_alloc&) {
    fail_out_of_memory("save_tensor");
}

void save_tensors(const std::filesystem::path& path, const NamedTensors& tensors) try {
    std::vector<Tensor> on_host;
    formats::NamedViews views;
    for (const auto& [name, tensor] : tensors) {
        const Tensor& host = on_host.emplace_back(tensor.to(Device("cpu")).contiguous());
        views[name] = {host.dtype(), host.shape(), {static_cast<const std::byte*>(host.data()), host.nbytes()}};
    }
    formats::write_arrays(path, views);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("save_tensors");
}

std::vector<std::string> load_labels(const std::filesystem::path& path) try {
    return formats::read_labels(path);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("load_labels");
}

}  // namespace muster
