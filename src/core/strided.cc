#include "core/strided.h"

#include <algorithm>

#include "kernels/transpose.h"
#include "platform/parallel.h"

namespace mxl {
namespace {

struct Axis {
  int64_t extent = 1;
  int64_t strides[kMostOperands] = {};
};
using Axes = SmallVector<Axis, kMaxRank>;  // the innermost first, and at least two

Axes merged_axes(const Shape& shape, Span<Layout> layouts) {
  Axes axes;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    Axis axis{shape[i]};
    bool continues = !axes.empty();
    for (int j = 0; j < layouts.size(); ++j) {
      axis.strides[j] = layouts[j].strides[i];
      continues = continues && axis.strides[j] == axes.back().strides[j] * axes.back().extent;
    }
    if (continues) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  while (axes.size() < 2) axes.emplace_back();
  return axes;
}

void walk(const Axes& axes, Span<Layout> layouts, double cost,
          FunctionRef<void(const Patch&)> body) {
  const Axis &columns = axes[0], &rows = axes[1];
  int64_t all_rows = 1;
  for (int i = 1; i < axes.size(); ++i) all_rows *= axes[i].extent;

  const auto visit = [&](int64_t row, int64_t row_end, int64_t column, int64_t column_end) {
    Patch patch;
    patch.columns = column_end - column;
    for (; row < row_end; row += patch.rows) {
      for (int j = 0; j < layouts.size(); ++j) {
        patch.operands[j] = {layouts[j].offset + column * columns.strides[j], rows.strides[j],
                             columns.strides[j]};
      }
      patch.rows = std::min(row_end - row, rows.extent - row % rows.extent);
      int64_t rest = row;
      for (int i = 1; rest > 0; rest /= axes[i++].extent) {
        for (int j = 0; j < layouts.size(); ++j) {
          patch.operands[j].offset += rest % axes[i].extent * axes[i].strides[j];
        }
      }
      body(patch);
    }
  };
  if (all_rows == 1) {
    parallel_for(columns.extent, cost,
                 [&](int64_t begin, int64_t end) { visit(0, 1, begin, end); });
  } else {
    parallel_for(all_rows, cost * columns.extent + 8,
                 [&](int64_t begin, int64_t end) { visit(begin, end, 0, columns.extent); });
  }
}

template <class T>
void copy_patch(const T* source, T* target, const Patch& patch) {
  const auto [from, to] = std::pair(patch.operands[0], patch.operands[1]);
  const int64_t columns = patch.columns;
  source += from.offset;
  target += to.offset;
  if constexpr (std::is_floating_point_v<T>) {
    if (from.row_stride == 1 && from.column_stride > 1 && to.column_stride == 1) {
      return MXL_KERNEL(transpose, T)(source, from.column_stride, target, to.row_stride, columns,
                                      patch.rows);
    }
  }
  for (int64_t r = 0; r < patch.rows; ++r, source += from.row_stride, target += to.row_stride) {
    if (to.column_stride == 1 && from.column_stride == 1 && columns > 4) {
      std::memcpy(target, source, columns * sizeof(T));
    } else if (to.column_stride == 1 && from.column_stride == 0) {
      const T value = *source;
#pragma omp simd
      for (int64_t c = 0; c < columns; ++c) target[c] = value;
    } else if (to.column_stride == 1 && from.column_stride == -1) {
#pragma omp simd
      for (int64_t c = 0; c < columns; ++c) target[c] = source[-c];
    } else {
      for (int64_t c = 0; c < columns; ++c) {
        target[c * to.column_stride] = source[c * from.column_stride];
      }
    }
  }
}

}  // namespace

Layout Layout::contiguous(const Shape& shape) {
  Layout layout;
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0; stride *= shape[i--]) layout.strides[i] = stride;
  return layout;
}

Layout Layout::broadcast(const Shape& shape, int rank) {
  Layout layout;
  int64_t stride = 1;
  for (int i = shape.rank() - 1; i >= 0 && rank > 0; stride *= shape[i--]) {
    layout.strides[--rank] = shape[i] == 1 ? 0 : stride;
  }
  return layout;
}

void for_each_patch(const Shape& shape, Span<Layout> layouts, double cost,
                    FunctionRef<void(const Patch&)> body) {
  if (shape.elements() > 0) walk(merged_axes(shape, layouts), layouts, cost, body);
}

void copy_strided(const Shape& shape, const Array& source, const Layout& from, const Array& target,
                  const Layout& to) {
  if (shape.elements() == 0) return;
  const Layout layouts[] = {from, to};
  Axes axes = merged_axes(shape, {layouts, 2});
  // If the source runs along another axis than the target, those two make a plain transpose.
  for (int i = 2; i < axes.size(); ++i) {
    if (axes[i].strides[0] == 1) std::swap(axes[1], axes[i]);
  }
  visit_size(source.dtype(), [&](auto zero) {
    using T = decltype(zero);
    T* written = target.mutable_data<T>();
    walk(axes, {layouts, 2}, 1.5,
         [&](const Patch& patch) { copy_patch(source.data<T>(), written, patch); });
  });
}

}  // namespace mxl
