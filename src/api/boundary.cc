#include "api/boundary.h"

#include <cstdlib>
#include <cstring>

namespace mxl {
namespace {

thread_local std::string last_error;

}  // namespace

mxl_status report_exception() {
  try {
    throw;
  } catch (const Error& error) {
    last_error = error.message;
    return error.status;
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
    return MXL_MEMORY_ERROR;
  } catch (const std::exception& error) {
    last_error = error.what();
    return MXL_ERROR;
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
  result.shape = given(type.shape, type.rank);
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

const char* mxl_last_error() { return mxl::last_error.c_str(); }

void mxl_text_free(char* text) { std::free(text); }
