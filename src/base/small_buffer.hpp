#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace muster {

/// A growing list of plain values that allocates only beyond the first `Capacity`. For the path of every eager call,
/// where an allocation costs as much as a small op.
template <class T, std::size_t Capacity>
class SmallBuffer {
public:
    SmallBuffer() {}  // not defaulted, which would clear the whole array
    SmallBuffer(const SmallBuffer& other) { append(other.view()); }
    SmallBuffer& operator=(const SmallBuffer&) = delete;

    [[gnu::always_inline]] void append(std::span<const T> values) {
        if (size_ + values.size() <= Capacity) [[likely]] {
            std::copy_n(values.data(), values.size(), few_.data() + size_);
        } else {
            spill(values);
        }
        size_ += values.size();
    }

    void push_back(const T& value) { append({&value, 1}); }
    T& operator[](std::size_t index) { return size_ <= Capacity ? few_[index] : many_[index]; }
    std::span<const T> view() const { return {size_ <= Capacity ? few_.data() : many_.data(), size_}; }

private:
    [[gnu::noinline]] void spill(std::span<const T> values) {
        if (many_.empty()) many_.assign(few_.begin(), few_.begin() + size_);
        many_.insert(many_.end(), values.begin(), values.end());
    }

    std::size_t size_ = 0;
    std::array<T, Capacity> few_;
    std::vector<T> many_;
};

}  // namespace muster
