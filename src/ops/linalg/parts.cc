// Diagonals and triangles: taking them out of matrices, and making matrices of them.
#include <cmath>

#include "ops/linalg/linalg.h"

namespace mxl {
namespace {

struct Part {
  bool is_triangle;
  int64_t offset = 0;
  bool lower = true;

  void configure(Setup& s) {
    s.input("A");
    s.attr("offset", offset, "The diagonal: 0 is the main one, and positive ones lie above it.");
    if (is_triangle) s.attr("lower", lower, "For an offset of 0, the lower triangle or the upper.");
    s.check(offset > -INT32_MAX && offset < INT32_MAX, "the offset ", offset, " is too large");
    s.traits.computes = Computes::numbers;
    s.traits.keeps = Keeps::nothing;
  }

  int64_t elements(int64_t n) const {
    const int64_t side = n - std::abs(offset);
    require(side > 0 || offset == 0, "the offset ", offset, " is outside a matrix of size ", n);
    return is_triangle ? side * (side + 1) / 2 : side;
  }

  int64_t matrix_size(int64_t count) const {
    const int64_t side = is_triangle ? static_cast<int64_t>(std::sqrt(2.0 * count)) : count;
    const int64_t n = side + std::abs(offset);
    require(elements(n) == count, count, " elements do not fill a triangle");
    return n;
  }

  // Calls copy(place in the matrices, step there, place in the packed parts, count) for each run:
  // the diagonal, a row of a lower triangle, or a column of an upper one.
  template <class Copy>
  void for_each_run(const Array& matrices, Copy copy) const {
    const int64_t n = matrices.shape().back(), side = n - std::abs(offset), count = elements(n);
    const bool is_lower = offset == 0 ? lower : offset < 0;
    const int64_t along = is_lower ? 1 : n, across = is_lower ? n : 1;
    parallel_for(matrices.size() / (n * n), 8 * side + count, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t corner = i * n * n + std::abs(offset) * across;
        if (!is_triangle) copy(corner, n + 1, i * count, side);
        for (int64_t run = 0; is_triangle && run < side; ++run) {
          copy(corner + run * across, along, i * count + run * (run + 1) / 2, run + 1);
        }
      }
    });
  }
};

template <class T>
void copy_run(const T* source, int64_t source_step, T* target, int64_t target_step, int64_t count) {
  if (count > 8 && source_step == 1 && target_step == 1)
    return void(std::copy_n(source, count, target));
  for (int64_t i = 0; i < count; ++i) target[i * target_step] = source[i * source_step];
}

Array extract(const Array& x, const Part& part);
Array embed(const Array& x, const Part& part);

struct Extract : Operator {
  Part part;
  explicit Extract(Part which) : part(which) {}

  void configure(Setup& s) override { part.configure(s); }

  void infer_shapes(Shapes& s) const override {
    const int64_t count = part.elements(square_size(s));
    s.output(batch_shape(s.in()).with_inserted(s.in().rank() - 2, count));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    visit_size(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T* x = in[0].data<T>();
      T* y = out[0].mutable_data<T>();
      part.for_each_run(in[0], [=](int64_t at, int64_t step, int64_t packed, int64_t count) {
        copy_run(x + at, step, y + packed, 1, count);
      });
    });
  }

  void gradient(Backward& b) const override { b.give(0, embed(b.head(), part)); }
};

struct Embed : Operator {
  Part part;
  explicit Embed(Part which) : part(which) {}

  void configure(Setup& s) override { part.configure(s); }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 1);
    const int last = s.in().rank() - 1;
    const int64_t n = part.matrix_size(s.in().back());
    s.output(s.in().with(last, n).with_inserted(last, n));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    out[0].fill(0);
    visit_size(in[0].dtype(), [&](auto zero) {
      using T = decltype(zero);
      const T* x = in[0].data<T>();
      T* y = out[0].mutable_data<T>();
      part.for_each_run(out[0], [=](int64_t at, int64_t step, int64_t packed, int64_t count) {
        copy_run(x + packed, 1, y + at, step, count);
      });
    });
  }

  void gradient(Backward& b) const override { b.give(0, extract(b.head(), part)); }
};

Array extract(const Array& x, const Part& part) {
  return invoke(
      make_op<Extract>(part.is_triangle ? "_linalg_extracttrian" : "_linalg_extractdiag", part),
      {x});
}

Array embed(const Array& x, const Part& part) {
  return invoke(make_op<Embed>(part.is_triangle ? "_linalg_maketrian" : "_linalg_makediag", part),
                {x});
}

struct SumLogDiagonal : Composition {
  void configure(Setup& s) override {
    s.input("A");
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    square_size(s);
    s.output(batch_shape(s.in()).or_scalar());
  }

  Array compose(const Arrays& in) const override {
    return call("sum", {call("log", {diagonal(in[0])})}, {{"axis", -1}});
  }
};

constexpr Part kDiagonal{false}, kTriangle{true};

const bool registered[] = {
    define<Extract>("_linalg_extractdiag linalg_extractdiag", "A diagonal of each square matrix.",
                    kDiagonal),
    define<Embed>("_linalg_makediag linalg_makediag",
                  "Square matrices with the last axis on a diagonal, and zeros elsewhere.",
                  kDiagonal),
    define<Extract>(
        "_linalg_extracttrian linalg_extracttrian",
        "The triangle from a diagonal outwards: a lower one by rows, an upper one by columns.",
        kTriangle),
    define<Embed>(
        "_linalg_maketrian linalg_maketrian",
        "Square matrices with the last axis in a triangle, as extracttrian orders it, and zeros "
        "elsewhere.",
        kTriangle),
    define<SumLogDiagonal>("_linalg_sumlogdiag linalg_sumlogdiag",
                           "The sum of the logarithms of each square matrix's diagonal."),
};

}  // namespace

Array diagonal(const Array& x) { return extract(x, kDiagonal); }

Array diagonal_matrix(const Array& x) { return embed(x, kDiagonal); }

Array triangle(const Array& x, bool lower) {
  const Part part{true, 0, lower};
  return embed(extract(x, part), part);
}

}  // namespace mxl
