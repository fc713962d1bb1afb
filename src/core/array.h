#pragma once

#include "core/dtype.h"
#include "core/shape.h"
#include "core/storage.h"

namespace mxl {

struct Type {
  Shape shape = Shape::unknown();
  DType dtype = DType::unknown;

  bool is_known() const { return shape.is_known() && dtype != DType::unknown; }
  friend bool operator==(const Type& a, const Type& b) {
    return a.dtype == b.dtype && a.shape == b.shape;
  }
};

// An output of a node on the autograd tape. See tape.h.
struct Origin {
  Ref<RefCounted> node;
  int output = 0;
};

// Contiguous elements in a storage. Copies of an Array share that storage, as views do.
// One that is "blank" has a type but no storage yet; it tests false.
class Array {
 public:
  Array() {}  // not defaulted, so that Array() does not zero everything first
  explicit Array(const Type& type) : type_(type) {}
  Array(const Type& type, Ref<Storage> storage, size_t byte_offset)
      : storage_(std::move(storage)),
        byte_offset_(byte_offset),
        size_(type.shape.elements()),
        type_(type) {}

  static Array empty(const Shape& shape, DType dtype, Device device = {});
  static Array full(const Shape& shape, DType dtype, Scalar value, Device device = {});
  static Array zeros(const Shape& shape, DType dtype, Device device = {}) {
    return full(shape, dtype, 0, device);
  }
  // Uninitialised, with this array's dtype and device.
  Array empty_like(const Shape& shape) const { return empty(shape, dtype(), device()); }
  Array empty_like() const { return empty_like(shape()); }

  // Gives a blank array uninitialised storage.
  void allocate(Device device);
  // Becomes uninitialised, with the type and device of another array.
  void allocate_like(const Array& other) {
    storage_ = Storage::allocate(other.bytes(), other.device());
    size_ = other.size_;
    type_ = other.type_;
  }
  explicit operator bool() const { return static_cast<bool>(storage_); }

  const Type& type() const { return type_; }
  Type& blank_type() { return type_; }
  const Shape& shape() const { return type_.shape; }
  int64_t shape(int axis) const { return type_.shape[axis]; }
  int rank() const { return type_.shape.rank(); }
  int64_t size() const { return storage_ ? size_ : type_.shape.elements(); }
  size_t bytes() const { return size() * item_size(dtype()); }
  DType dtype() const { return type_.dtype; }
  Device device() const { return storage_->device(); }
  Storage& storage() const { return *storage_; }
  size_t byte_offset() const { return byte_offset_; }

  template <class T = std::byte>
  const T* data() const {
    return reinterpret_cast<const T*>(storage_->data() + byte_offset_);
  }
  // Passes the storage's gate. Call it before a parallel loop, not inside one.
  template <class T = std::byte>
  T* mutable_data() const {
    return reinterpret_cast<T*>(storage_->mutable_data() + byte_offset_);
  }

  // None of the following is recorded, and their results are untracked.

  // The caller makes sure that the view lies within this array.
  Array view(const Shape& shape, int64_t first_element = 0) const {
    Array result;
    result.storage_ = storage_;
    result.byte_offset_ = byte_offset_ + first_element * item_size(dtype());
    result.size_ = shape.elements();
    result.type_.shape = shape;
    result.type_.dtype = dtype();
    return result;
  }
  Array detached() const { return view(shape()); }
  Array clone() const;
  // Shares the storage if the dtype is this array's own.
  Array converted(DType dtype) const;
  // Takes the elements of an array of the same size, converting them. The two may overlap.
  void assign(const Array& source) const;
  // The same from a result that is not needed afterwards, which may spare the copy.
  void take(Array&& source) const;
  void fill(Scalar value) const;

  bool overlaps(const Array& other) const;

  Origin origin;

 private:
  Ref<Storage> storage_;
  size_t byte_offset_ = 0;
  int64_t size_ = 0;
  Type type_;
};

using Arrays = SmallVector<Array, 3>;

// The borrowed inputs of a call, written {a, b} or made from a container of arrays.
class Inputs {
 public:
  struct Item {
    Item(const Array& borrowed) : array(&borrowed) {}
    const Array* array;
  };
  struct Iterator {
    const Array* const* at;
    const Array& operator*() const { return **at; }
    void operator++() { ++at; }
    bool operator!=(Iterator other) const { return at != other.at; }
  };

  Inputs() = default;
  Inputs(std::initializer_list<Item> items) {
    for (Item item : items) push_back(*item.array);
  }
  template <class Range,
            class = std::enable_if_t<std::is_same_v<typename Range::value_type, Array>>>
  Inputs(const Range& arrays) {
    for (const Array& array : arrays) push_back(array);
  }

  void push_back(const Array& array) { arrays_.push_back(&array); }
  int size() const { return arrays_.size(); }
  const Array& operator[](int i) const { return *arrays_[i]; }
  Iterator begin() const { return {arrays_.begin()}; }
  Iterator end() const { return {arrays_.end()}; }

 private:
  SmallVector<const Array*, 8> arrays_;
};

// memmove, on several threads if that pays.
void copy_bytes(void* target, const void* source, size_t bytes);

}  // namespace mxl
