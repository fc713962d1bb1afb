// Makes an operator of each formula in kernels/unary_formulas.h.
#include "ops/elementwise.h"

namespace mxl {
namespace {

using formula::Reads;

struct UnaryFormula {
  int position;
  Reads reads;
  bool exact_on_integers;
  Array (*gradient)(Array head, Array saved);
};

struct Unary : Operator {
  const UnaryFormula formula;
  explicit Unary(UnaryFormula definition) : formula(definition) {}

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.partial_shapes = s.traits.in_place = s.traits.elementwise = s.traits.flat = true;
    s.traits.zero_gradient = formula.reads == Reads::no_gradient;
    s.traits.keeps = formula.reads == Reads::input    ? Keeps::inputs
                     : formula.reads == Reads::output ? Keeps::outputs
                                                      : Keeps::nothing;
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const DType working = formula_dtype(formula.exact_on_integers, in[0].dtype());
    const ElementLoop loop = visit_number(working, [&](auto zero) {
      return MXL_KERNEL(unary_loop, decltype(zero))(formula.position);
    });
    map_elements(loop, working, in[0], in[0], out[0]);
  }

  void run_flat(const float* x, const float*, float* out, int64_t size) const override {
    MXL_KERNEL(unary_loop, float)(formula.position)({{x, 0, false}, {x, 0, false}, out, 1, size});
  }

  void gradient(Backward& b) const override {
    const Array& saved = formula.reads == Reads::input    ? b.in()
                         : formula.reads == Reads::output ? b.out()
                                                          : b.head();
    if (b.is_recorded()) return b.give(0, formula.gradient(b.head(), saved));
    const DType working = formula_dtype(formula.exact_on_integers, saved.dtype());
    const ElementLoop loop = visit_number(working, [&](auto zero) {
      return MXL_KERNEL(unary_gradient_loop, decltype(zero))(formula.position);
    });
    map_elements(loop, working, b.head(), saved, b.allocate(0));
  }
};

template <class F>
const Operator* define_unary() {
  UnaryFormula definition{formula::position<F>(formula::UnaryFormulas{}), F::reads,
                          F::exact_on_integers, nullptr};
  if constexpr (F::reads != Reads::no_gradient) definition.gradient = F::template gradient<Array>;
  define<Unary>(F::names, F::doc, definition);
  const std::string_view names = F::names;
  return create_op(names.substr(0, names.find(' ')), 1).leak();
}

template <class... Formulas>
auto define_all(formula::List<Formulas...>) {
  return std::array{define_unary<Formulas>()...};
}

const auto operators = define_all(formula::UnaryFormulas{});

}  // namespace

const Operator& unary_operator(int formula) { return *operators[formula]; }

Array operator-(const Array& x) { return formula::apply<formula::Negative>(x); }

}  // namespace mxl
