// What every function of the C API does around its one call: convert, and catch.
#pragma once

#include <memory>

#include "core/registry.h"
#include "graph/symbol.h"

struct mxl_array : mxl::Array, mxl::SmallObject {
  mxl_array() = default;
  explicit mxl_array(mxl::Array&& array) : Array(std::move(array)) {}
};
struct mxl_symbol : mxl::Symbol {
  explicit mxl_symbol(mxl::Symbol&& symbol) : Symbol(std::move(symbol)) {}
};

namespace mxl {

// Turns the exception being handled into a status and this thread's last error.
mxl_status report_exception();

template <class Body>
mxl_status guarded(Body body) {
  try {
    body();
    return MXL_OK;
  } catch (const std::exception&) {  // not `...`, which would also stop a thread's exit
    return report_exception();
  }
}

// At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack. Doing so in a
// destructor aborts the process, so such a thread sleeps here for good.
void call_front_end(FunctionRef<void()> call);

template <class T>
T& given(T* pointer) {
  require(pointer, "a handle or pointer is null");
  return *pointer;
}

template <class T>
Span<T> given(const T* items, int count) {
  require(count == 0 || (count > 0 && items), "a list is null or has the length ", count);
  return {items, count};
}

inline const Record& given(const mxl_record* record) {
  return given(reinterpret_cast<const Record*>(record));
}
inline const Operator& given(const mxl_op* op) {
  return given(reinterpret_cast<const Operator*>(op));
}
inline mxl_op* to_handle(Op op) {
  return reinterpret_cast<mxl_op*>(const_cast<Operator*>(op.leak()));
}

inline Inputs given_arrays(const mxl_array* const* arrays, int count) {
  Inputs inputs;
  for (const mxl_array* array : given(arrays, count)) inputs.push_back(given(array));
  return inputs;
}

Span<mxl_attr> given_attrs(const mxl_attr* attrs, int count);
DType given_dtype(int dtype);
Type given_type(const mxl_type& type);
mxl_type to_c(const Type& type);

inline void give(mxl_array** result, Array&& array) {
  mxl_array*& slot = given(result);
  slot = new mxl_array(std::move(array));
}
inline void give(mxl_symbol** result, Symbol&& symbol) {
  mxl_symbol*& slot = given(result);
  slot = new mxl_symbol(std::move(symbol));
}
void give(char** result, const std::string& text);

}  // namespace mxl
