#pragma once

#include <cstddef>
#include <initializer_list>
#include <new>
#include <utility>

namespace mxl {

// A vector that needs no allocation for its first N elements.
template <class T, int N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() {}
  explicit SmallVector(int count, const T& value = T()) { resize(count, value); }
  SmallVector(std::initializer_list<T> items) { append(items); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  ~SmallVector() {
    clear();
    if (!is_inline()) ::operator delete(items_);
  }

  SmallVector& operator=(const SmallVector& other) { return *this = SmallVector(other); }
  SmallVector& operator=(SmallVector&& other) noexcept {
    clear();
    if (other.is_inline()) {
      for (T& item : other) ::new (items_ + size_++) T(std::move(item));
      other.clear();
    } else {
      if (!is_inline()) ::operator delete(items_);
      items_ = std::exchange(other.items_, reinterpret_cast<T*>(other.inline_));
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
    }
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](int i) { return items_[i]; }
  const T& operator[](int i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  // The arguments must not refer to elements of this vector.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) grow();
    T* item = ::new (items_ + size_) T(std::forward<Args>(args)...);
    ++size_;
    return *item;
  }
  void push_back(T item) { emplace_back(std::move(item)); }
  void pop_back() { items_[--size_].~T(); }
  void clear() {
    for (T& item : *this) item.~T();
    size_ = 0;
  }
  void resize(int count, const T& value = T()) {
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back(value);
  }
  template <class Range>
  void append(const Range& range) {
    for (const auto& item : range) emplace_back(item);
  }

 private:
  bool is_inline() const { return capacity_ == N; }

  __attribute__((noinline)) void grow() {
    T* larger = static_cast<T*>(::operator new(sizeof(T) * capacity_ * 2));
    for (int i = 0; i < size_; ++i) {
      ::new (larger + i) T(std::move(items_[i]));
      items_[i].~T();
    }
    if (!is_inline()) ::operator delete(items_);
    items_ = larger;
    capacity_ *= 2;
  }

  T* items_ = reinterpret_cast<T*>(inline_);
  int size_ = 0, capacity_ = N;
  alignas(T) std::byte inline_[N * sizeof(T)];
};

// Borrowed, contiguous items. One made from a braced list lasts until the end of the statement.
template <class T>
class Span {
 public:
  Span() = default;
  Span(const T* items, int size) : items_(items), size_(size) {}
  Span(const std::initializer_list<T>& items) : Span(items.begin(), items.size()) {}
  template <class Range, class = decltype(static_cast<const T*>(std::declval<Range>().data()))>
  Span(const Range& range) : Span(range.data(), range.size()) {}

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* data() const { return items_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& operator[](int i) const { return items_[i]; }

 private:
  const T* items_ = nullptr;
  int size_ = 0;
};

}  // namespace mxl
