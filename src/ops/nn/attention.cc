// The products of multi-head attention, on projections that are interleaved: an array of shape
// (steps, batch, heads * slots * size) holds, for each head, its query, key and value in turn.
#include <cmath>

#include "ops/matmul.h"

namespace mxl {
namespace {

// A matrix for each sample and head.
struct Matrices {
  int64_t rows, columns, row_stride, matrix_stride, offset;

  static Matrices stacked(const Shape& s) { return {s[1], s[2], s[2], s[1] * s[2], 0}; }
  static Matrices interleaved(const Shape& s, int64_t heads, int slots, int slot) {
    const int64_t size = s[2] / heads / slots;
    return {s[0], size, s[1] * s[2], slots * size, slot * size};
  }
};

struct Factor {
  const Array& array;
  Matrices layout;
  bool is_transposed = false;

  Factor transposed() const { return {array, layout, !is_transposed}; }
  template <class T>
  Matrix<T> at(int64_t i) const {
    return matrix(array.data<T>() + layout.offset + i * layout.matrix_stride, layout.row_stride,
                  is_transposed);
  }
};

// c = scale * a b, for each of `count` matrices.
void multiply(int64_t count, const Factor& a, const Factor& b, double scale, const Factor& c) {
  const Matrices& result = c.layout;
  const int64_t m = result.rows, n = result.columns;
  const int64_t k = a.is_transposed ? a.layout.rows : a.layout.columns;
  if (c.array.size() == 0) return;
  visit_float(c.array.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const std::vector<T> scales(n, scale);
    T* target = c.array.mutable_data<T>() + result.offset;
    parallel_for(count, 64 + m * n * (k + 4) / 6.0, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Gemm<T> product{
            m, n, k, a.at<T>(i), b.at<T>(i), target + i * result.matrix_stride, result.row_stride};
        if (scale != 1) product.epilogue.scale = scales.data();
        MXL_KERNEL(gemm, T)(product);
      }
    });
  });
}

struct Attention : Operator {
  const bool is_self;  // queries are interleaved with the keys and values, not an array apart
  int64_t heads = 1;
  explicit Attention(bool self) : is_self(self) {}

  void declare_heads(Setup& s) {
    s.required("heads", heads, "The number of attention heads.");
    s.check(heads > 0 && heads < 1 << 30, "heads must be positive and below 2^30, not ", heads);
  }
  const char* projections_name() const { return is_self ? "queries_keys_values" : "keys_values"; }
  int slots() const { return is_self ? 3 : 2; }

  // Checks interleaved input i, and gives the size of one head's vectors.
  int64_t head_size(const Shapes& s, int i, int count) const {
    s.has_rank(i, 3, 3);
    require(s.in(i)[2] % (heads * count) == 0, "the last axis of ", s.in(i),
            " cannot be divided among ", heads, " heads of ", count, " vectors each");
    return s.in(i)[2] / heads / count;
  }

  Factor slot(const Array& x, int count, int position) const {
    return {x, Matrices::interleaved(x.shape(), heads, count, position)};
  }
  Factor queries(const Array& x) const { return slot(x, is_self ? 3 : 1, 0); }
  Factor keys(const Array& x) const { return slot(x, slots(), slots() - 2); }
  Factor values(const Array& x) const { return slot(x, slots(), slots() - 1); }
  static Factor stacked(const Array& x) { return {x, Matrices::stacked(x.shape())}; }

  // The products fill only some slots of a gradient.
  static const Array& cleared_gradient(Backward& b, int i) {
    const Array& gradient = b.allocate(i);
    gradient.fill(0);
    return gradient;
  }
};

struct Scores : Attention {
  using Attention::Attention;
  int source() const { return is_self ? 0 : 1; }  // the input that has the keys

  void configure(Setup& s) override {
    if (!is_self) s.input("queries");
    s.input(projections_name());
    declare_heads(s);
  }

  void infer_shapes(Shapes& s) const override {
    const int64_t size = head_size(s, 0, is_self ? 3 : 1), batch = s.in(0)[1];
    s.input(source(), {kUnknown, batch, heads * slots() * size});
    s.output({batch * heads, s.in(0)[0], s.in(source())[0]});
  }

  double scale(const Array& x) const {
    return 1 / std::sqrt(std::max<int64_t>(1, queries(x).layout.columns));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    multiply(out[0].shape(0), queries(in[0]), keys(in[source()]).transposed(), scale(in[0]),
             stacked(out[0]));
  }

  void gradient(Backward& b) const override {
    const Array& d_keys = cleared_gradient(b, source());
    const Array& d_queries = is_self ? d_keys : b.allocate(0);
    const Factor head = stacked(b.head());
    const int64_t count = b.out().shape(0);
    multiply(count, head, keys(b.in(source())), scale(b.in(0)), queries(d_queries));
    multiply(count, head.transposed(), queries(b.in(0)), scale(b.in(0)), keys(d_keys));
  }
};

struct WeightedValues : Attention {
  using Attention::Attention;

  void configure(Setup& s) override {
    s.input(projections_name());
    s.input("attention");
    declare_heads(s);
  }

  void infer_shapes(Shapes& s) const override {
    const int64_t size = head_size(s, 0, slots()), steps = s.in(0)[0], batch = s.in(0)[1];
    s.input(1, {batch * heads, is_self ? steps : kUnknown, steps});
    s.output({s.in(1)[1], batch, heads * size});
  }

  void run(const Inputs& in, const Arrays& out) const override {
    multiply(in[1].shape(0), stacked(in[1]), values(in[0]), 1, slot(out[0], 1, 0));
  }

  void gradient(Backward& b) const override {
    const Factor head = slot(b.head(), 1, 0);
    const int64_t count = b.in(1).shape(0);
    if (b.wants(0)) {
      multiply(count, stacked(b.in(1)).transposed(), head, 1, values(cleared_gradient(b, 0)));
    }
    if (b.wants(1)) multiply(count, head, values(b.in(0)).transposed(), 1, stacked(b.allocate(1)));
  }
};

const bool registered[] = {
    define<Scores>("_contrib_interleaved_matmul_selfatt_qk",
                   "Each head's queries times its keys, over the root of their size. The input is "
                   "(steps, batch, heads * 3 * size); the result is (batch * heads, steps, steps).",
                   true),
    define<Scores>(
        "_contrib_interleaved_matmul_encdec_qk",
        "Each head's queries times its keys, over the root of their size. keys_values is "
        "(keys, batch, heads * 2 * size); the result is (batch * heads, queries, keys).",
        false),
    define<WeightedValues>("_contrib_interleaved_matmul_selfatt_valatt",
                           "Each head's attention times its values, taken from (steps, batch, "
                           "heads * 3 * size). The result is (steps, batch, heads * size).",
                           true),
    define<WeightedValues>("_contrib_interleaved_matmul_encdec_valatt",
                           "Each head's attention times its values, taken from (keys, batch, "
                           "heads * 2 * size). The result is (queries, batch, heads * size).",
                           false),
};

}  // namespace
}  // namespace mxl
