#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.hpp"
#include "ops/planner.hpp"
#include "ops/primitive.hpp"
#include "ops/value.hpp"
#include "tensor/strided_tensor.hpp"

namespace muster::ir {

class WeightCache;

/// A view of data that no input affects: a literal, a weight, or a primitive of other constants. Nothing is read or
/// computed until it is needed. So a weight that is scaled and then packed stays in memory only in its packed form.
struct Constant {
    struct Data;

    std::shared_ptr<Data> data;
    DType dtype = DType::f32;
    Layout layout;

    explicit operator bool() const { return data != nullptr; }
    friend bool operator==(const Constant&, const Constant&) = default;
};

/// Identifies it, among all that were ever made.
Key& operator<<(Key& key, const Constant& constant);

/// Computes for a ConstantPool. That takes the kernels and the means to run them, which lie above this layer.
class Evaluator {
public:
    virtual ~Evaluator() = default;

    /// Into a contiguous tensor. An absent input has no storage.
    virtual void run(const op::Primitive& primitive, const std::vector<StridedTensor>& inputs,
                     const StridedTensor& destination, const op::PlanOptions& options) const = 0;

    /// A kernel of (source, destination).
    virtual void run(const char* name, std::shared_ptr<const hal::Kernel> kernel, const StridedTensor& source,
                     const StridedTensor& destination) const = 0;

    /// The elements in row-major order.
    virtual std::vector<std::byte> read(const StridedTensor& tensor) const = 0;
};

/// Makes equal constants the same one, so that programs planned for different shapes share whatever is made of them.
/// A large result stays in memory only while someone holds its storage. Not for concurrent use.
class ConstantPool {
public:
    ConstantPool(const Evaluator& evaluator, const op::PlanOptions& options)
        : evaluator_(evaluator), options_(options) {}

    const Evaluator& evaluator() const { return evaluator_; }

    /// From now on, what the host holds of the weights is mapped from there. Call it before any constant is computed.
    void cache_in(std::shared_ptr<WeightCache> cache) { cache_ = std::move(cache); }

    Constant literal(const op::Type& type, std::span<const std::byte> bytes);
    Constant weight(const std::shared_ptr<const op::Weight>& weight);
    Constant apply(const op::Primitive& primitive, std::vector<Constant> inputs, const op::Type& result);

    /// `lifetime` says how long the caller will hold it.
    StridedTensor value(const Constant& constant, runtime::Lifetime lifetime = runtime::Lifetime::transient);

    /// All the data that the constant views, on any device. It is there once for all who hold it.
    std::shared_ptr<Storage> storage_on(runtime::Device& device, const Constant& constant, runtime::Lifetime lifetime);

    /// What a plan that holds the constant answers for: all its bytes if it is the first to ask and they are generated,
    /// as a mask is; none if they are a form of the weights.
    static size_t claim_bytes(const Constant& constant);

    /// If it views a cast, the dtype that that was cast from; otherwise its own.
    static DType stored_dtype(const Constant& constant);

    /// The same view of what it was cast from, where there is one; otherwise nothing.
    static Constant before_cast(const Constant& constant);

    struct Recipe {
        const op::Primitive* primitive = nullptr;
        std::span<const Constant> inputs;
    };

    /// What the constant is computed by, if it is all of such a result and in its order. Valid while the constant is.
    static Recipe recipe_of(const Constant& constant);

    /// The elements in row-major order.
    std::vector<std::byte> read(const Constant& constant);

    /// What `make` gave for this constant and format, if anyone still holds that; otherwise what it gives now.
    /// It gets the constant on `device`.
    std::shared_ptr<Storage> prepared(runtime::Device& device, const Constant& constant, const Key& format,
                                      FunctionRef<std::shared_ptr<Storage>(const StridedTensor&)> make);

    /// What `look` said of this constant under this name, or else what it says now. It gets the constant on the host.
    int64_t inspected(const Constant& constant, std::string_view name, FunctionRef<int64_t(const StridedTensor&)> look);

private:
    Constant intern(const Key& key, const op::Type& type, FunctionRef<void(Constant::Data&)> define);
    std::optional<StridedTensor> load_part(const Constant& constant, runtime::Device& device) const;
    std::shared_ptr<Storage> load_on(runtime::Device& device, const Constant& constant, runtime::Lifetime lifetime);
    bool is_cached(const Constant& constant) const;
    StridedTensor evaluate(const Constant& constant, runtime::Lifetime lifetime, std::vector<StridedTensor>& in_use);

    const Evaluator& evaluator_;
    op::PlanOptions options_;
    std::shared_ptr<WeightCache> cache_;
    std::unordered_multimap<size_t, std::weak_ptr<Constant::Data>> known_;  // by the hash of their keys
    size_t sweep_at_ = 0;
    std::vector<Constant> small_weights_;
};

}  // namespace muster::ir
