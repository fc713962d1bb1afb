// Shared ownership with the count inside the object, so that a handle is one pointer.
#pragma once

#include <atomic>
#include <utility>

#include "platform/small_objects.h"

namespace mxl {

class RefCounted : public SmallObject {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) {}
  RefCounted& operator=(const RefCounted&) = delete;
  virtual ~RefCounted() = default;

  int owners() const { return owners_.load(std::memory_order_acquire); }
  void retain() const { owners_.fetch_add(1, std::memory_order_relaxed); }
  void release() const {
    // A sole owner has nobody to race with, and can skip the locked instruction.
    if (owners() == 1 || owners_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

 private:
  mutable std::atomic<int> owners_{1};
};

template <class T>
class Ref {
 public:
  Ref() = default;
  // Takes over the count that a new object starts with.
  static Ref adopt(T* object) { return Ref(object); }
  static Ref share(T* object) {
    if (object) object->retain();
    return Ref(object);
  }

  Ref(const Ref& other) : Ref(share(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <class Derived, class = decltype(static_cast<T*>(std::declval<Derived*>()))>
  Ref(Ref<Derived> other) : object_(other.leak()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_; }
  T* leak() { return std::exchange(object_, nullptr); }

 private:
  explicit Ref(T* object) : object_(object) {}
  T* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

// For the destructor of a graph node whose `inputs` each have a Ref called `node`: lets go of them
// with a work list, so that a long chain cannot overflow the stack.
template <class Node>
void release_inputs(Node& node) {
  Ref<Node> pending;  // a stack of dying nodes, linked through next_to_free
  const auto take_inputs = [&](Node& dying) {
    for (auto& input : dying.inputs) {
      Ref<Node> source = std::move(input.node);
      if (!source || source->owners() > 1) continue;
      source->next_to_free = std::move(pending);
      pending = std::move(source);
    }
  };
  take_inputs(node);
  while (Ref<Node> dying = std::move(pending)) {
    pending = std::move(dying->next_to_free);
    take_inputs(*dying);
  }
}

}  // namespace mxl
