#include "drivers/cuda_like/function.hpp"

#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace muster::cuda_like {

Function::Function(std::shared_ptr<Context> context, std::string_view binary, const std::string& entry)
    : context_(std::move(context)), binary_(binary) {
    const Api& api = context_->api();
    const Context::Current current(*context_);
    try {
        ModuleHandle module = nullptr;
        context_->call(api.load_module, &module, binary_.c_str());
        module_ = module;
        context_->call(api.find_function, &handle_, module_, entry.c_str());
        context_->call(api.function_attribute, &max_group_size_, function_group_size, handle_);
    } catch (const Error& error) {
        if (module_ != nullptr) api.unload_module(module_);
        rethrow_with(fmt::format("cannot load {}:", entry), error);
    }
}

Function::~Function() {
    // Neither vendor promises to keep the code for launches that are still queued.
    context_->clean_up([&] {
        context_->finish();
        context_->call(context_->api().unload_module, module_);
    });
}

FunctionHandle Function::handle_for(const hal::Launch& launch, const Context& context) {
    const auto* function = dynamic_cast<const Function*>(launch.function.get());
    require(function != nullptr && function->context_.get() == &context,
            "{} cannot run a function that another device loaded", context.device().key);
    return function->handle_;
}

void Arguments::set(const hal::Command& command, const hal::Launch& launch, std::span<const hal::Address> slots) {
    const size_t scalars = 2 * command.bindings.size();
    words_.resize(scalars + (launch.parameters.size() + 7) / 8);
    std::uint64_t* word = words_.data();
    for (const hal::Binding& binding : command.bindings) {
        const bool is_absent = binding.slot == hal::Binding::absent;
        *word++ = is_absent ? 0 : reinterpret_cast<std::uintptr_t>(slots[binding.slot].buffer);
        *word++ = is_absent ? 0 : slots[binding.slot].offset + binding.offset;
    }
    std::memcpy(word, launch.parameters.data(), launch.parameters.size());
    pointers_.resize(scalars + 1);
    for (size_t i = 0; i <= scalars; ++i) pointers_[i] = words_.data() + i;
}

}  // namespace muster::cuda_like
