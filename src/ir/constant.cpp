#include "ir/constant.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "base/key.hpp"
#include "ir/weight_cache.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/registry.hpp"
#include "sys/input_file.hpp"

namespace muster::ir {

struct Constant::Data {
    std::uint64_t id = 0;  // never reused, unlike an address
    std::string key;       // as large as a literal is, so it is kept here and goes with it
    op::Type type;
    int depth = 0;
    double weight_elements = 0;  // of the weights that it derives from
    int64_t largest_weight = 0;  // likewise in elements
    std::optional<Digest> digest;
    bool is_claimed = false;

    std::shared_ptr<const op::Weight> weight;
    op::Primitive primitive;
    std::vector<Constant> inputs;

    std::shared_ptr<Storage> kept;
    std::weak_ptr<Storage> resident;
    std::map<const runtime::Device*, std::weak_ptr<Storage>> uploaded;
    std::map<std::string, std::weak_ptr<Storage>> prepared;
    size_t sweep_prepared_at = 0;
    std::map<std::string, int64_t> findings;
};

namespace {

/// Shapes, scalars and the like: cheaper to keep than to compute again.
constexpr size_t small_bytes = 256;

/// Evaluating and destroying a constant recurse through its inputs, so longer chains are cut.
constexpr int max_depth = 64;

/// Less is made again as quickly as a file is opened and mapped.
constexpr size_t least_cached_bytes = 16 << 10;

/// A weight that is read only to be prepared leaves its block in the allocator's cache for the next. No other would
/// fill that of a very large one.
runtime::Lifetime lifetime_to_prepare(const Constant& constant) {
    return constant.data->type.bytes() > (32 << 20) ? runtime::Lifetime::lasting : runtime::Lifetime::transient;
}

/// A piece at a time, so that threads share the work and another device needs little host memory.
StridedTensor load(const op::Weight& weight, runtime::Device& device, runtime::Lifetime lifetime, int threads) {
    constexpr int64_t piece = 2 << 20;
    auto tensor = StridedTensor::empty(device, weight.type.dtype, weight.type.shape, lifetime);
    const auto bytes = static_cast<int64_t>(weight.type.bytes());
    const int64_t pieces = ceil_div(bytes, piece);
    std::vector<std::byte> staged;
    parallel::compute_pool().for_each(pieces, device.is_host() ? threads : 1, [&](int64_t index, int) {
        const Range range = part_of(bytes, pieces, index);
        const auto count = static_cast<size_t>(range.size());
        if (device.is_host())
            return weight.file->read(weight.offset + range.begin, std::span(tensor.host_data() + range.begin, count));
        staged.resize(count);
        weight.file->read(weight.offset + range.begin, staged);
        device.queue().upload(staged, {tensor.storage->buffer(), range.begin});
    });
    return tensor;
}

/// Identifies it in any process, by the contents of the files that it comes from and all that is done to them.
Key lasting_key(const Constant& constant, WeightCache& cache) {
    Key key;
    if (!constant) return key;
    Constant::Data& data = *constant.data;
    if (!data.digest) {
        Key origin;
        origin << data.type.dtype << data.type.shape;
        if (data.weight) {
            origin << 'w' << to_hex(cache.digest(data.weight->file)) << data.weight->offset;
        } else if (data.inputs.empty()) {
            origin << std::string_view(data.key);
        } else {
            origin << 'p' << data.primitive;
            for (const Constant& input : data.inputs) origin << lasting_key(input, cache).bytes();
        }
        data.digest = digest_of(origin.bytes());
    }
    return key << to_hex(*data.digest) << constant.dtype << constant.layout;
}

}  // namespace

Key& operator<<(Key& key, const Constant& constant) {
    return key << (constant ? constant.data->id : 0) << constant.layout;
}

Constant ConstantPool::intern(const Key& key, const op::Type& type, FunctionRef<void(Constant::Data&)> define) {
    if (known_.size() >= sweep_at_) {
        std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
        sweep_at_ = 2 * known_.size() + 1024;
    }
    const size_t hash = std::hash<std::string_view>()(key.bytes());
    std::shared_ptr<Constant::Data> data;
    for (auto [entry, end] = known_.equal_range(hash); entry != end && !data;) {
        auto candidate = entry->second.lock();
        entry = candidate ? std::next(entry) : known_.erase(entry);
        if (candidate && candidate->key == key.bytes()) data = std::move(candidate);
    }
    if (!data) {
        static std::atomic<std::uint64_t> last_id = 0;
        data = std::make_shared<Constant::Data>();
        data->id = ++last_id;
        data->key = key.bytes();
        data->type = type;
        define(*data);
        known_.emplace(hash, data);
    }
    return {data, type.dtype, Layout::contiguous(type.shape)};
}

Constant ConstantPool::literal(const op::Type& type, std::span<const std::byte> bytes) {
    return intern(Key() << 'l' << type.dtype << type.shape << bytes, type, [&](Constant::Data& data) {
        data.kept = StridedTensor::from_host(runtime::host_device(), type.dtype, type.shape, bytes).storage;
    });
}

Constant ConstantPool::weight(const std::shared_ptr<const op::Weight>& weight) {
    bool is_new = false;
    Constant constant = intern(Key() << 'w' << weight.get(), weight->type, [&](Constant::Data& data) {
        data.weight = weight;
        data.weight_elements = static_cast<double>(weight->type.shape.numel());
        data.largest_weight = weight->type.shape.numel();
        is_new = true;
    });
    // No program holds the small ones that only steer planning, but the next plan will want them again.
    if (is_new && weight->type.bytes() <= small_bytes) small_weights_.push_back(constant);
    return constant;
}

Constant ConstantPool::apply(const op::Primitive& primitive, std::vector<Constant> inputs, const op::Type& result) {
    if (const auto layout = primitive.view(inputs[0].layout)) return {inputs[0].data, result.dtype, *layout};

    Key key;
    key << 'p' << primitive;
    for (const Constant& input : inputs) key << input;
    Constant constant = intern(key, result, [&](Constant::Data& data) {
        for (const Constant& input : inputs) {
            if (!input) continue;
            data.depth = std::max(data.depth, input.data->depth + 1);
            data.weight_elements += input.data->weight_elements;
            data.largest_weight = std::max(data.largest_weight, input.data->largest_weight);
        }
        data.primitive = primitive;
        data.inputs = std::move(inputs);
    });
    if (Constant::Data& data = *constant.data; data.depth > max_depth) {
        data.kept = value(constant).storage;
        if (cache_) lasting_key(constant, *cache_);  // while it has its inputs
        data.inputs.clear();
        data.depth = 0;
    }
    return constant;
}

StridedTensor ConstantPool::value(const Constant& constant, runtime::Lifetime lifetime) {
    std::vector<StridedTensor> in_use;
    return evaluate(constant, lifetime, in_use);
}

/// A model may stack the weights of all its layers, and reading the whole for each layer would take quadratic time.
std::optional<StridedTensor> ConstantPool::load_part(const Constant& constant, runtime::Device& device) const {
    const Constant::Data& data = *constant.data;
    const Range extent = constant.layout.extent();
    if (!data.weight || data.type.bytes() <= small_bytes || !data.resident.expired() || extent.size() <= 0 ||
        2 * extent.size() > data.type.shape.numel())
        return std::nullopt;
    const op::Weight part{{constant.dtype, {extent.size()}},
                          data.weight->file,
                          data.weight->offset + static_cast<size_t>(extent.begin) * size_of(constant.dtype)};
    StridedTensor view = load(part, device, runtime::Lifetime::transient, options_.threads);
    view.layout = constant.layout;
    view.layout.offset -= extent.begin;
    return view;
}

StridedTensor ConstantPool::evaluate(const Constant& constant, runtime::Lifetime lifetime,
                                     std::vector<StridedTensor>& in_use) {
    Constant::Data& data = *constant.data;
    std::shared_ptr<Storage> storage = data.kept ? data.kept : data.resident.lock();
    if (storage) return {storage, constant.dtype, constant.layout};

    StridedTensor whole;
    if (data.weight) {
        whole = load(*data.weight, runtime::host_device(), lifetime, options_.threads);
    } else {
        std::vector<StridedTensor> inputs;
        inputs.reserve(data.inputs.size());
        for (const Constant& input : data.inputs) {
            std::optional<StridedTensor> known = input ? load_part(input, runtime::host_device()) : StridedTensor{};
            inputs.push_back(known ? std::move(*known) : evaluate(input, runtime::Lifetime::transient, in_use));
        }
        whole = StridedTensor::empty(runtime::host_device(), data.type.dtype, data.type.shape, lifetime);
        evaluator_.run(data.primitive, inputs, whole, options_);
    }
    // Held to the end of the evaluation, so that a part shared by several others is computed once.
    in_use.push_back(whole);
    data.resident = whole.storage;
    if (data.type.bytes() <= small_bytes) data.kept = whole.storage;
    return {whole.storage, constant.dtype, constant.layout};
}

/// What is generated or repeated, as a mask is, would fill the folder with a copy for each shape of the inputs.
/// Unpacking two-bit weights makes four elements of one.
bool ConstantPool::is_cached(const Constant& constant) const {
    const int64_t elements = constant.layout.shape.numel();
    return cache_ && elements * size_of(constant.dtype) >= least_cached_bytes &&
           elements <= constant.data->type.shape.numel() &&
           static_cast<double>(elements) <= 4 * constant.data->weight_elements;
}

std::shared_ptr<Storage> ConstantPool::storage_on(runtime::Device& device, const Constant& constant,
                                                  runtime::Lifetime lifetime) {
    Constant::Data& data = *constant.data;
    const Constant whole{constant.data, data.type.dtype, Layout::contiguous(data.type.shape)};
    // Some rows of a table, such as one of positions, are also particular to one shape.
    if (!device.is_host() || !is_cached(whole) || data.type.shape.numel() < data.largest_weight)
        return load_on(device, constant, lifetime);
    std::shared_ptr<Storage> storage = data.uploaded[&device].lock();
    if (storage) return storage;
    storage = cache_->storage(lasting_key(whole, *cache_) << 's', [&] { return load_on(device, whole, lifetime); });
    data.resident = data.uploaded[&device] = storage;
    return storage;
}

std::shared_ptr<Storage> ConstantPool::load_on(runtime::Device& device, const Constant& constant,
                                               runtime::Lifetime lifetime) {
    if (device.is_host()) return value(constant, lifetime).storage;
    Constant::Data& data = *constant.data;
    std::shared_ptr<Storage> storage = data.uploaded[&device].lock();
    if (storage) return storage;
    if (data.weight) {
        storage = load(*data.weight, device, lifetime, options_.threads).storage;
    } else {
        const std::shared_ptr<Storage> computed = value(constant).storage;
        storage = std::make_shared<Storage>(device, data.type.bytes(), lifetime);
        device.queue().upload({static_cast<const std::byte*>(computed->buffer()), data.type.bytes()},
                              {storage->buffer()});
    }
    data.uploaded[&device] = storage;
    return storage;
}

DType ConstantPool::stored_dtype(const Constant& constant) {
    const Constant::Data& data = *constant.data;
    const auto* map = data.inputs.size() == 1 ? data.primitive.as<op::Map>() : nullptr;
    const bool is_cast =
        map != nullptr && map->steps.size() == 1 && map->steps[0].formula.function == op::Function::cast;
    return is_cast ? data.inputs[0].dtype : constant.dtype;
}

Constant ConstantPool::before_cast(const Constant& constant) {
    if (stored_dtype(constant) == constant.dtype || !constant.data->inputs[0].layout.is_contiguous()) return {};
    Constant source = constant.data->inputs[0];
    source.layout = {constant.layout.shape, constant.layout.strides, source.layout.offset + constant.layout.offset};
    return source;
}

ConstantPool::Recipe ConstantPool::recipe_of(const Constant& constant) {
    const Constant::Data& data = *constant.data;
    const bool is_whole = constant.layout.shape == data.type.shape && constant.layout.is_contiguous();
    return is_whole && !data.inputs.empty() ? Recipe{&data.primitive, data.inputs} : Recipe{};
}

size_t ConstantPool::claim_bytes(const Constant& constant) {
    Constant::Data& data = *constant.data;
    const bool is_generated = static_cast<double>(data.type.shape.numel()) > data.weight_elements;
    return is_generated && !std::exchange(data.is_claimed, true) ? data.type.bytes() + data.key.size() : 0;
}

std::vector<std::byte> ConstantPool::read(const Constant& constant) {
    const std::optional<StridedTensor> part = load_part(constant, runtime::host_device());
    return evaluator_.read(part ? *part : value(constant));
}

int64_t ConstantPool::inspected(const Constant& constant, std::string_view name,
                                FunctionRef<int64_t(const StridedTensor&)> look) {
    auto& findings = constant.data->findings;
    const std::string key((Key() << name << constant.layout).bytes());
    if (const auto found = findings.find(key); found != findings.end()) return found->second;
    const auto find_out = [&] {
        const std::optional<StridedTensor> part = load_part(constant, runtime::host_device());
        return look(part ? *part : value(constant, lifetime_to_prepare(constant)));
    };
    const int64_t found =
        is_cached(constant) ? cache_->number(lasting_key(constant, *cache_) << 'i' << name, find_out) : find_out();
    return findings[key] = found;
}

std::shared_ptr<Storage> ConstantPool::prepared(runtime::Device& device, const Constant& constant, const Key& format,
                                                FunctionRef<std::shared_ptr<Storage>(const StridedTensor&)> make) {
    auto& forms = constant.data->prepared;
    const std::string key((Key(format) << constant.layout << &device).bytes());
    if (const auto found = forms.find(key); found != forms.end()) {
        if (auto storage = found->second.lock()) return storage;
    }
    if (forms.size() >= constant.data->sweep_prepared_at) {
        std::erase_if(forms, [](const auto& form) { return form.second.expired(); });
        constant.data->sweep_prepared_at = 2 * forms.size();
    }
    const auto prepare = [&] {
        const std::optional<StridedTensor> part = load_part(constant, device);
        return make(part ? *part
                         : StridedTensor{load_on(device, constant, lifetime_to_prepare(constant)), constant.dtype,
                                         constant.layout});
    };
    std::shared_ptr<Storage> storage =
        device.is_host() && is_cached(constant)
            ? cache_->storage(lasting_key(constant, *cache_) << 'p' << format.bytes(), prepare)
            : prepare();
    forms[key] = storage;
    return storage;
}

}  // namespace muster::ir
