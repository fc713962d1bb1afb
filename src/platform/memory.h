// Aligned memory for arrays and scratch. Large blocks are recycled, since fresh pages cost more
// than most kernels do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace mxl {

// Uninitialised bytes, aligned to a cache line. Throws std::bad_alloc.
class Block {
 public:
  Block() = default;
  explicit Block(size_t bytes);
  Block(Block&& other) noexcept { *this = std::move(other); }
  Block& operator=(Block&& other) noexcept {
    std::swap(base_, other.base_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Block() {
    if (base_) release();
  }

  size_t capacity() const { return capacity_; }
  void* data() const {
    return reinterpret_cast<void*>((reinterpret_cast<uintptr_t>(base_) + kAlignment - 1) &
                                   ~(kAlignment - 1));
  }

 private:
  static constexpr uintptr_t kAlignment = 64;
  void release();

  void* base_ = nullptr;
  size_t capacity_ = 0;
};

// Uninitialised working space for a kernel.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(int64_t count) : block_(count * sizeof(T)) {}
  T* data() const { return static_cast<T*>(block_.data()); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  Block block_;
};

// Gives every recycled block back to the system.
void trim_memory();

}  // namespace mxl
