#pragma once

#include <pthread.h>

namespace mxl {

// The calling thread's one T. A thread_local would be destroyed before the exit handlers, which may
// still call the library.
template <class T>
T& per_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created;
    pthread_key_create(&created, [](void* own) { delete static_cast<T*>(own); });
    return created;
  }();
  auto* own = static_cast<T*>(pthread_getspecific(key));
  if (!own) pthread_setspecific(key, own = new T);
  return *own;
}

}  // namespace mxl
