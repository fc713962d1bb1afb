// Matrix products.
#include "ops/matmul.h"

namespace mxl {
namespace {

struct Product : Operator {
  bool transpose_a, transpose_b;
  explicit Product(bool a = false, bool b = false) : transpose_a(a), transpose_b(b) {}

  void configure(Setup& s) override {
    s.input("lhs");
    s.input("rhs");
    s.attr("transpose_a", transpose_a, "Transpose the left operand first.");
    s.attr("transpose_b", transpose_b, "Transpose the right operand first.");
    std::string storage = "default";
    s.attr("forward_stype", storage, "The storage type of the result; only 'default' exists.");
    if (storage != "default") fail(MXL_UNSUPPORTED, "sparse storage is not supported");
    s.traits.computes = Computes::floats;
  }
};

struct BatchDot : Product {
  using Product::Product;

  void configure(Setup& s) override {
    Product::configure(s);
    s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (!s.has_rank(0, 2) || !s.has_rank(1, 2)) return;
    const Shape &a = s.in(0), &b = s.in(1);
    const int last = a.rank() - 1;
    Shape result = a.slice(0, last - 1), inner{a[last - transpose_a]};
    require(merge(result, b.slice(0, b.rank() - 2)), "the leading axes differ, in ", a, " and ", b);
    require(merge(inner, {b[last - !transpose_b]}), "the inner sizes differ, in ", a, " and ", b);
    result.append({a[last - !transpose_a], b[last - transpose_b]});
    s.output(result);
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const Array &a = in[0], &b = in[1];
    const int last = a.rank() - 1;
    const int64_t m = out[0].shape(last - 1), n = out[0].shape(last),
                  k = a.shape(last - transpose_a);
    const int64_t batch = a.shape().elements(0, last - 1);
    visit_float(a.dtype(), [&](auto zero) {
      using T = decltype(zero);
      T* c = out[0].mutable_data<T>();
      const auto problem = [&](int64_t i) {
        return Gemm<T>{m,
                       n,
                       k,
                       matrix(a.data<T>() + i * m * k, a.shape(last), transpose_a),
                       matrix(b.data<T>() + i * k * n, b.shape(last), transpose_b),
                       c + i * m * n,
                       n};
      };
      if (batch == 1) return gemm_with_weights(problem(0), b);
      for_each_product(batch, 64 + m * n * (k + 4) / 6.0,
                       [&](int64_t i) { MXL_KERNEL(gemm, T)(problem(i)); });
    });
  }

  void gradient(Backward& b) const override {
    const Array &lhs = b.in(0), &rhs = b.in(1), &head = b.head();
    if (b.wants(0)) {
      b.give(0, transpose_a ? matmul(rhs, head, transpose_b, true)
                            : matmul(head, rhs, false, !transpose_b));
    }
    if (b.wants(1)) {
      b.give(1, transpose_b ? matmul(head, lhs, true, transpose_a)
                            : matmul(lhs, head, !transpose_a, false));
    }
  }
};

struct Dot : Product {
  void configure(Setup& s) override {
    Product::configure(s);
    s.traits.composite = true;
  }

  void infer_shapes(Shapes& s) const override {
    s.has_rank(0, 1);
    s.has_rank(1, 1);
    const Shape &a = s.in(0), &b = s.in(1);
    const int a_axis = transpose_a ? 0 : a.rank() - 1, b_axis = transpose_b ? b.rank() - 1 : 0;
    require(a[a_axis] == b[b_axis], "the inner sizes differ, in ", a, " and ", b);
    Shape result = a.without(a_axis);
    result.append(b.without(b_axis));
    s.output(result.or_scalar());
  }

  static Array as_matrix(const Array& x, bool contracts_first) {
    const int split = contracts_first ? 1 : x.rank() - 1;
    if (x.rank() == 2) return x;
    return reshape(x, {x.shape().elements(0, split), x.shape().elements(split, x.rank())});
  }

  void compute(const Inputs& in, Arrays& out) const override {
    Array product = matmul(as_matrix(in[0], transpose_a), as_matrix(in[1], !transpose_b),
                           transpose_a, transpose_b);
    out[0] = product.shape() == out[0].shape() ? product : reshape(product, out[0].shape());
  }
};

const bool registered[] = {
    define<Dot>("dot",
                "Sums the products over the last axis of lhs and the first of rhs. A transposed "
                "operand uses the axis at its other end."),
    define<BatchDot>("batch_dot", "Multiplies the matrices held in the last two axes."),
};

}  // namespace

void for_each_product(int64_t batch, double cost, FunctionRef<void(int64_t)> product) {
  const int64_t shared = batch % max_threads();
  const int64_t run =
      std::max(1.0, 3e4 / (cost + 1));  // small products are handed out several at a time
  parallel_tasks(ceil_div(batch - shared, run), cost * run, [&](int64_t task) {
    for (int64_t i = task * run; i < std::min(batch - shared, (task + 1) * run); ++i) product(i);
  });
  for (int64_t i = batch - shared; i < batch; ++i) product(i);
}

template <class T>
void gemm_with_weights(Gemm<T> p, const Array& weights) {
  const DerivedKey key{"packed matrix",
                       {reinterpret_cast<int64_t>(p.b.data), p.b.row_stride, p.b.column_stride, p.k,
                        p.n, sizeof(T)}};
  const auto packed = weights.storage().derived(key, [&] {
    Block block(MXL_KERNEL(packed_size, T)(p.k, p.n) * sizeof(T));
    MXL_KERNEL(pack_matrix, T)(p.b, p.k, p.n, static_cast<T*>(block.data()));
    return block;
  });
  if (packed) p.packed_b = static_cast<const T*>(packed->data());
  MXL_KERNEL(gemm, T)(p);
}
template void gemm_with_weights(Gemm<float>, const Array&);
template void gemm_with_weights(Gemm<double>, const Array&);

Array matmul(const Array& a, const Array& b, bool transpose_a, bool transpose_b) {
  return invoke(make_op<BatchDot>(a.rank() == 2 ? "dot" : "batch_dot", transpose_a, transpose_b),
                {a, b});
}

}  // namespace mxl
