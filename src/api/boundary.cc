#include "api/boundary.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <exception>
#include <stdexcept>

#include "platform/per_thread.h"

namespace mxl {
namespace {

struct ErrorMessage {
  std::string text;
};

thread_local const char* last_error = "";

mxl_status report(mxl_status status, std::string&& message) {
  std::string& kept = per_thread<ErrorMessage>().text;
  kept = std::move(message);
  last_error = kept.c_str();
  return status;
}

mxl_status report_exhaustion() {  // without allocating
  last_error = "out of memory";
  return MXL_MEMORY_ERROR;
}

}  // namespace

void call_front_end(FunctionRef<void()> call) {
  try {
    call();
  } catch (...) {
    if (std::current_exception()) throw;  // the end of a thread is no C++ exception
    while (true) pause();
  }
}

mxl_status report_exception() {
  try {
    throw;
  } catch (Error& error) {
    return report(error.status, std::move(error.message));
  } catch (const std::bad_alloc&) {
    return report_exhaustion();
  } catch (const std::length_error&) {  // a container was asked for more than any memory holds
    return report_exhaustion();
  } catch (const std::exception& error) {
    return report(MXL_ERROR, error.what());
  }
}

Span<mxl_attr> given_attrs(const mxl_attr* attrs, int count) {
  for (const mxl_attr& attr : given(attrs, count)) {
    given(attr.key);
    require(attr.kind >= MXL_TEXT && attr.kind <= MXL_INTEGERS, attr.key, " has no valid kind");
    if (attr.kind == MXL_TEXT) given(attr.value.text);
    if (attr.kind == MXL_INTEGERS) given(attr.value.integers, attr.count);
  }
  return {attrs, count};
}

DType given_dtype(int dtype) {
  if (dtype < 0 || dtype > MXL_BOOL) fail(MXL_TYPE_ERROR, "there is no dtype numbered ", dtype);
  return DType(dtype);
}

Type given_type(const mxl_type& type) {
  Type result;
  if (type.dtype != MXL_UNKNOWN_DTYPE) result.dtype = given_dtype(type.dtype);
  if (type.rank == kUnknown) return result;
  require(type.rank <= kMaxRank, "an array can have at most ", kMaxRank, " axes");
  result.shape = Shape(given(type.shape, type.rank)).or_scalar();
  for (int64_t extent : result.shape) {
    require(extent >= kUnknown, "the shape ", result.shape, " has a negative extent");
  }
  return result;
}

mxl_type to_c(const Type& type) {
  mxl_type result{static_cast<int32_t>(type.dtype), type.shape.rank(), {}};
  std::copy(type.shape.begin(), type.shape.end(), result.shape);
  return result;
}

void give(char** result, const std::string& text) {
  char*& slot = given(result);
  slot = strdup(text.c_str());
  if (!slot) throw std::bad_alloc();
}

}  // namespace mxl

const char* mxl_last_error() { return mxl::last_error; }

void mxl_text_free(char* text) { std::free(text); }
