#include "ops/elementwise.h"

#include "core/strided.h"

namespace mxl {
namespace {

constexpr double kCost = 1.5;

struct Job {
  ElementLoop loop;
  DType working, a, b, out;

  bool is_native() const { return a == working && b == working && out == working; }
};

void run_converted(const Job& job, const Rows& rows) {
  constexpr int64_t kPiece = 512;
  double buffers[3][kPiece];
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t column = 0; column < rows.columns; column += kPiece) {
      const int64_t count = std::min(kPiece, rows.columns - column);
      const auto fetch = [&](const Rows::Operand& operand, DType dtype, void* buffer) {
        const int64_t first = row * operand.stride + (operand.repeats ? 0 : column);
        convert_elements(static_cast<const std::byte*>(operand.data) + first * item_size(dtype),
                         dtype, buffer, job.working, operand.repeats ? 1 : count);
        return Rows::Operand{buffer, 0, operand.repeats};
      };
      job.loop({fetch(rows.a, job.a, buffers[0]), fetch(rows.b, job.b, buffers[1]), buffers[2], 1,
                count});
      const int64_t first = row * rows.columns + column;
      convert_elements(buffers[2], job.working,
                       static_cast<std::byte*>(rows.out) + first * item_size(job.out), job.out,
                       count);
    }
  }
}

}  // namespace

void map_elements(ElementLoop loop, DType working, const Operand& a, const Operand& b,
                  const Array& out, const Array* head) {
  const Job job{loop, working, a.dtype, b.dtype, out.dtype()};
  const int64_t size = out.size();
  std::byte* target = out.mutable_data();
  const auto run_at = [&](int64_t offset, Rows rows) {
    rows.out = target + offset * item_size(job.out);
    if (head) rows.head = head->data() + offset * item_size(job.out);
    job.is_native() ? job.loop(rows) : run_converted(job, rows);
  };
  const auto is_whole = [&](const Operand& x) { return !x.shape || x.shape->elements() == size; };

  if (is_whole(a) && is_whole(b)) {
    const auto stretch = [&](int64_t begin, int64_t end) {
      const auto from = [&](const Operand& x) {
        return Rows::Operand{x.data + (x.shape ? begin * item_size(x.dtype) : 0), 0, !x.shape};
      };
      run_at(begin, {from(a), from(b), nullptr, 1, end - begin});
    };
    return size < 1024 ? stretch(0, size) : parallel_for(size, kCost, stretch);
  }

  const auto layout = [&](const Operand& x) {
    return x.shape ? Layout::broadcast(*x.shape, out.rank()) : Layout{};
  };
  const auto run_patch = [&](const Patch& patch) {
    const auto from = [](const Operand& x, const Patch::Operand& at) {
      return Rows::Operand{x.data + at.offset * item_size(x.dtype), at.row_stride,
                           at.column_stride == 0};
    };
    run_at(patch.operands[2].offset, {from(a, patch.operands[0]), from(b, patch.operands[1]),
                                      nullptr, patch.rows, patch.columns});
  };
  for_each_patch(out.shape(), {layout(a), layout(b), Layout::contiguous(out.shape())}, kCost,
                 run_patch);
}

}  // namespace mxl
