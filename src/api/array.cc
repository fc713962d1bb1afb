#include "api/boundary.h"
#include "core/tape.h"
#include "core/turn.h"
#include "ops/reshape.h"
#include "ops/selection.h"

using namespace mxl;

mxl_status mxl_array_create(const void* data, const int64_t* shape, int rank, int dtype,
                            int device_type, int device_id, mxl_array** result) {
  return guarded([&] {
    Array array = Array::empty(Shape(given(shape, rank)).or_scalar(), given_dtype(dtype),
                               Device::checked(device_type, device_id));
    {
      const Unlocked unlocked(array.size() >= kLongWork);
      data ? copy_bytes(array.mutable_data(), data, array.bytes()) : array.fill(0);
    }
    give(result, std::move(array));
  });
}

void mxl_array_free(mxl_array* array) { delete array; }

mxl_status mxl_array_inspect(const mxl_array* array, mxl_array_info* info) {
  return guarded([&] {
    const Array& x = given(array);
    given(info) = {x.data(),     x.shape().begin(),           x.size(),
                   x.rank(),     static_cast<int>(x.dtype()), x.device().type,
                   x.device().id};
  });
}

mxl_status mxl_array_read(const mxl_array* array, void* destination, int64_t bytes) {
  return guarded([&] {
    const Array& x = given(array);
    require(static_cast<size_t>(bytes) == x.bytes() && (destination || bytes == 0),
            "the array has ", x.bytes(), " bytes, not ", bytes);
    in_turn(x.size(), {x}, kOnlyReads,
            [&](const Inputs& held) { copy_bytes(destination, held[0].data(), bytes); });
  });
}

mxl_status mxl_array_reshape(const mxl_array* array, const int64_t* codes, int count, int reverse,
                             mxl_array** result) {
  return guarded([&] {
    const Array& x = given(array);
    give(result, reshape(x, apply_reshape_codes(x.shape(), given(codes, count), reverse)));
  });
}

mxl_status mxl_array_set_shape(mxl_array* array, const int64_t* shape, int rank) {
  return guarded([&] {
    Array& x = given(array);
    if (tape_node(x)) {
      fail(MXL_ERROR, "set_shape cannot change an array that autograd is tracking; use reshape, ",
           "or detach it first");
    }
    const Shape target = Shape(given(shape, rank)).or_scalar();
    x = target.checked_elements() == x.size() ? x.view(target)
                                              : Array::zeros(target, x.dtype(), x.device());
  });
}

mxl_status mxl_array_detach(const mxl_array* array, mxl_array** result) {
  return guarded([&] { give(result, given(array).detached()); });
}

// x[a:b] within its bounds, which is how batches are cut.
static bool is_plain_range(const mxl_index& item, const Array& x) {
  return item.kind == MXL_RANGE && item.step == MXL_OPEN_END && item.start >= 0 &&
         item.start < item.stop && item.stop <= x.shape(0);
}

mxl_status mxl_array_get(const mxl_array* array, const mxl_index* index, int count,
                         mxl_array** result) {
  return guarded([&] {
    const Array& x = given(array);
    const Span<mxl_index> items = given(index, count);
    if (count == 1 && is_plain_range(items[0], x) && !is_recorded({x})) {
      const int64_t rows = items[0].stop - items[0].start, row = x.shape().elements(1, x.rank());
      return give(result, x.view(x.shape().with(0, rows), items[0].start * row));
    }
    give(result, select(x, Selection::of(x.shape(), items)));
  });
}

mxl_status mxl_array_set(mxl_array* array, const mxl_index* index, int count,
                         const mxl_array* value) {
  return guarded([&] {
    Array& x = given(array);
    write_selection(x, Selection::of(x.shape(), given(index, count)), given(value));
  });
}
