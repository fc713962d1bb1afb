#include "core/operator.h"

#include <algorithm>

#include "core/inference.h"

namespace mxl {
namespace {

// Runs the kernel on converted copies of whatever it cannot take as it is.
void run_converted(const Operator& op, const Inputs& in, const Arrays& out) {
  const auto working = [&](const Array& x) { return working_dtype(op.traits.computes, x.dtype()); };
  Arrays wide_in, wide_out;
  for (int i = 0; i < in.size(); ++i) {
    wide_in.push_back(op.roles[i] == Role::index ? in[i] : in[i].converted(working(in[i])));
  }
  for (const Array& y : out) {
    wide_out.push_back(working(y) == y.dtype() ? y : Array::empty(y.shape(), working(y)));
  }
  op.run(wide_in, wide_out);
  for (int i = 0; i < in.size(); ++i) {
    if (op.roles[i] == Role::state) in[i].assign(wide_in[i]);
  }
  for (int i = 0; i < out.size(); ++i) out[i].assign(wide_out[i]);
}

// The same on a piece at a time where it can, since wide copies take up to eight times the memory.
void run_converted_in_pieces(const Operator& op, const Inputs& in, const Arrays& out) {
  constexpr int64_t kPiece = 1 << 18;
  bool is_divisible = op.traits.elementwise && out.size() == 1 && out[0].size() > kPiece;
  for (const Array& x : in) is_divisible = is_divisible && x.shape() == out[0].shape();
  if (!is_divisible) return run_converted(op, in, out);
  for (int64_t first = 0; first < out[0].size(); first += kPiece) {
    const Shape piece{std::min(kPiece, out[0].size() - first)};
    Arrays pieces;
    for (const Array& x : in) pieces.push_back(x.view(piece, first));
    run_converted(op, pieces, {out[0].view(piece, first)});
  }
}

}  // namespace

DType working_dtype(Computes computes, DType dtype) {
  if (computes == Computes::any || dtype == DType::float32) return dtype;
  if (dtype == DType::float16) return DType::float32;
  if (dtype == DType::float64 || computes == Computes::floats) return DType::float64;
  return computes == Computes::numbers ? DType::int64 : dtype;
}

void Operator::infer_shapes(Shapes& shapes) const { shapes.all_same(); }

void Operator::infer_dtypes(DTypes& dtypes) const { dtypes.all_same(); }

void Operator::run(const Inputs&, const Arrays&) const {
  fail(MXL_UNSUPPORTED, "the operator has no kernel");
}

void Operator::compute(const Inputs& in, Arrays& out) const {
  const auto is_native = [&](const Array& x) {
    return x.dtype() == DType::float32 || working_dtype(traits.computes, x.dtype()) == x.dtype();
  };
  bool native = true, has_work = out.empty();
  for (int i = 0; i < in.size(); ++i) native &= roles[i] == Role::index || is_native(in[i]);
  for (Array& y : out) {
    if (!y) y.allocate(device(in));
    native &= is_native(y);
    has_work |= y.size() > 0;
  }
  if (has_work) native ? run(in, out) : run_converted_in_pieces(*this, in, out);
}

void Operator::run_flat(const float*, const float*, float*, int64_t) const { run({}, {}); }

void Operator::gradient(Backward&) const { fail(MXL_UNSUPPORTED, "the operator has no gradient"); }

Device Operator::device(const Inputs& in) const {
  return in.size() > 0 ? in[0].device() : Device{};
}

}  // namespace mxl
