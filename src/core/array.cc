#include "core/array.h"

#include <algorithm>
#include <cmath>

#include "platform/parallel.h"

namespace mxl {

void Array::allocate(Device device) {
  try {
    size_ = shape().checked_elements();
    storage_ = Storage::allocate(size_ * item_size(dtype()), device);
  } catch (const std::bad_alloc&) {
    fail(MXL_MEMORY_ERROR, "out of memory for a ", dtype(), " array of shape ", shape());
  }
}

Array Array::empty(const Shape& shape, DType dtype, Device device) {
  Array array({shape, dtype});
  array.allocate(device);
  return array;
}

Array Array::full(const Shape& shape, DType dtype, Scalar value, Device device) {
  Array array = empty(shape, dtype, device);
  array.fill(value);
  return array;
}

Array Array::clone() const {
  Array copy = empty_like();
  copy.assign(*this);
  return copy;
}

Array Array::converted(DType to) const {
  if (to == dtype()) return detached();
  Array result = empty(shape(), to, device());
  result.assign(*this);
  return result;
}

void Array::assign(const Array& source) const {
  if (source.dtype() == dtype()) {
    if (source.data() != data()) copy_bytes(mutable_data(), source.data(), bytes());
    return;
  }
  if (overlaps(source)) return assign(source.clone());
  std::byte* target = mutable_data();
  parallel_for(size(), 1, [&](int64_t begin, int64_t end) {
    convert_elements(source.data() + begin * item_size(source.dtype()), source.dtype(),
                     target + begin * item_size(dtype()), dtype(), end - begin);
  });
}

void Array::take(Array&& source) const {
  const bool are_whole = bytes() == storage_->bytes() && source.bytes() == source.storage().bytes();
  if (!are_whole || source.dtype() != dtype() || !storage_->take_memory(source.storage()))
    assign(source);
}

void Array::fill(Scalar value) const {
  if (value.real() == 0 && !std::signbit(value.real())) {
    std::byte* target = mutable_data();
    return parallel_for(bytes(), 0.1, [&](int64_t begin, int64_t end) {
      std::memset(target + begin, 0, end - begin);
    });
  }
  // A line of copies can be repeated without knowing the element's type.
  constexpr int64_t kLine = 256;
  alignas(8) std::byte line[kLine];
  value.store(dtype(), line);
  const int64_t total = bytes();
  for (int64_t filled = item_size(dtype()); filled < std::min(kLine, total); filled *= 2) {
    std::memcpy(line + filled, line, filled);
  }
  std::byte* target = mutable_data();
  parallel_for(total / kLine, kLine / 8, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) std::memcpy(target + i * kLine, line, kLine);
  });
  if (total % kLine) std::memcpy(target + total / kLine * kLine, line, total % kLine);
}

bool Array::overlaps(const Array& other) const {
  return data() < other.data() + other.bytes() && other.data() < data() + bytes();
}

void copy_bytes(void* target, const void* source, size_t bytes) {
  if (bytes == 0) return;
  auto* to = static_cast<std::byte*>(target);
  auto* from = static_cast<const std::byte*>(source);
  if (bytes < (128 << 10) || (to < from + bytes && from < to + bytes)) {
    std::memmove(to, from, bytes);
    return;
  }
  parallel_for(bytes, 0.2, [&](int64_t begin, int64_t end) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

}  // namespace mxl
