// Makes the operators of each formula in kernels/binary_formulas.h.
#include "ops/elementwise.h"

namespace mxl {
namespace {

using formula::Reads;

struct BinaryFormula {
  using Gradient = Array (*)(const Array& head, const Array& a, const Array& b);

  int position;
  Reads reads;
  bool exact_on_integers;
  Gradient left = nullptr, right = nullptr;

  void set_traits(Traits& traits) const {
    traits.computes = Computes::any;
    traits.partial_shapes = traits.in_place = traits.elementwise = traits.flat = true;
    traits.zero_gradient = reads == Reads::no_gradient;
    traits.keeps = reads == Reads::input ? Keeps::inputs : Keeps::nothing;
  }

  void map(DType working, const Operand& a, const Operand& b, const Array& out) const {
    const ElementLoop loop = visit_number(
        working, [&](auto zero) { return MXL_KERNEL(binary_loop, decltype(zero))(position); });
    map_elements(loop, working, a, b, out);
  }

  // One pass in float32; otherwise, and for a single product, the formula's own operators.
  Array gradient(bool of_right, Backward& backward, const Array& a, const Array& b) const {
    const Array& head = backward.head();
    const bool is_product =
        position == formula::position<formula::Multiply>(formula::BinaryFormulas{});
    if (reads != Reads::input || is_product || !a || !b || backward.is_recorded() ||
        head.dtype() != DType::float32) {
      return (of_right ? right : left)(head, a, b);
    }
    Array result = head.empty_like();
    map_elements(MXL_KERNEL(binary_gradient_loop, float)(position, of_right), head.dtype(), a, b,
                 result, &head);
    return result;
  }
};

template <class F>
constexpr BinaryFormula describe_formula() {
  BinaryFormula result{formula::position<F>(formula::BinaryFormulas{}), F::reads,
                       F::exact_on_integers};
  if constexpr (F::reads != Reads::no_gradient) {
    result.left = F::template left<Array>;
    result.right = F::template right<Array>;
  }
  return result;
}

template <class F>
constexpr BinaryFormula kFormula = describe_formula<F>();

struct Binary : Operator {
  const BinaryFormula& formula;
  const bool broadcasts;
  Binary(const BinaryFormula* definition, bool any_shapes)
      : formula(*definition), broadcasts(any_shapes) {}

  void configure(Setup& s) override {
    s.input("lhs");
    s.input("rhs");
    formula.set_traits(s.traits);
  }

  void infer_shapes(Shapes& s) const override {
    if (!broadcasts) return s.all_same();
    if (s.has_rank(0) && s.has_rank(1)) s.output(broadcast_shapes(s.in(0), s.in(1)));
  }

  void run(const Inputs& in, const Arrays& out) const override {
    formula.map(formula_dtype(formula.exact_on_integers, in[0].dtype()), in[0], in[1], out[0]);
  }

  void run_flat(const float* a, const float* b, float* out, int64_t size) const override {
    MXL_KERNEL(binary_loop, float)(formula.position)({{a, 0, false}, {b, 0, false}, out, 1, size});
  }

  void gradient(Backward& b) const override {
    for (int i : {0, 1}) {
      if (b.wants(i)) b.give(i, formula.gradient(i == 1, b, b.in(0), b.in(1)));
    }
  }
};

struct WithScalar : Operator {
  const BinaryFormula& formula;
  const bool reversed;
  Scalar scalar;
  WithScalar(const BinaryFormula* definition, bool on_left, Scalar value = 1)
      : formula(*definition), reversed(on_left), scalar(value) {}

  void configure(Setup& s) override {
    s.input("data");
    s.attr("scalar", scalar, reversed ? "The operand a." : "The operand b.");
    s.hints("is_int");
    formula.set_traits(s.traits);
    const bool is_factor = &formula == &kFormula<formula::Multiply> ||
                           (&formula == &kFormula<formula::Divide> && !reversed);
    if (is_factor) s.traits.keeps = Keeps::nothing;
  }

  // A floating array gives the scalar its own dtype; with integers, nothing may be rounded.
  DType scalar_dtype(DType data) const {
    if (is_floating(data)) return data;
    if (scalar.is_whole()) return DType::int64;
    if (formula.reads == Reads::no_gradient) return DType::float64;
    fail(MXL_TYPE_ERROR, "the result of ", data, " data and the scalar ", scalar,
         " does not fit that dtype; convert the array with astype first");
  }

  void run(const Inputs& in, const Arrays& out) const override {
    const DType dtype = scalar_dtype(in[0].dtype());
    alignas(8) std::byte element[8];
    scalar.store(dtype, element);
    const Operand number(element, dtype), data(in[0]);
    formula.map(formula_dtype(formula.exact_on_integers, dtype), reversed ? number : data,
                reversed ? data : number, out[0]);
  }

  void run_flat(const float* x, const float*, float* out, int64_t size) const override {
    const float value = scalar.real();
    const Rows::Operand number{&value, 0, true}, data{x, 0, false};
    MXL_KERNEL(binary_loop, float)(formula.position)(
        {reversed ? number : data, reversed ? data : number, out, 1, size});
  }

  void gradient(Backward& b) const override {
    const Array number = Array::full({1}, b.in().dtype(), scalar, b.device);
    b.give(0,
           formula.gradient(reversed, b, reversed ? number : b.in(), reversed ? b.in() : number));
  }
};

std::string_view first_name(std::string_view names) { return names.substr(0, names.find(' ')); }

const Operator* define_binary(const BinaryFormula* formula, formula::BinaryNames names,
                              const char* doc) {
  define<Binary>(names.same_shape, join(doc, " The two arrays have one shape."), formula, false);
  define<Binary>(names.broadcast, join(doc, " The two arrays are broadcast."), formula, true);
  define<WithScalar>(names.scalar, join(doc, " The array is a."), formula, false);
  if (names.reversed_scalar) {
    define<WithScalar>(names.reversed_scalar, join(doc, " The array is b."), formula, true);
  }
  return create_op(first_name(names.broadcast), 2).leak();
}

template <class... Formulas>
auto define_all(formula::List<Formulas...>) {
  return std::array{define_binary(&kFormula<Formulas>, Formulas::names, Formulas::doc)...};
}

const auto operators = define_all(formula::BinaryFormulas{});

template <class F, bool reversed = false>
Array with_scalar(const Array& x, Scalar scalar) {
  const std::string_view name = first_name(reversed ? F::names.reversed_scalar : F::names.scalar);
  return invoke(make_op<WithScalar>(name, &kFormula<F>, reversed, scalar), {x});
}

}  // namespace

const Operator& binary_operator(int formula) { return *operators[formula]; }

#define MXL_DEFINE_OPERATOR(symbol, F)                    \
  Array operator symbol(const Array& a, const Array& b) { \
    return formula::apply<formula::F>(a, b);              \
  }                                                       \
  Array operator symbol(const Array& a, Scalar b) { return with_scalar<formula::F>(a, b); }
MXL_DEFINE_OPERATOR(+, Add)
MXL_DEFINE_OPERATOR(-, Subtract)
MXL_DEFINE_OPERATOR(*, Multiply)
MXL_DEFINE_OPERATOR(/, Divide)
MXL_DEFINE_OPERATOR(==, Equal)
MXL_DEFINE_OPERATOR(!=, NotEqual)
MXL_DEFINE_OPERATOR(<, Lesser)
MXL_DEFINE_OPERATOR(<=, LesserEqual)
MXL_DEFINE_OPERATOR(>, Greater)
MXL_DEFINE_OPERATOR(>=, GreaterEqual)

Array operator+(Scalar a, const Array& b) { return b + a; }
Array operator*(Scalar a, const Array& b) { return b * a; }
Array operator-(Scalar a, const Array& b) { return with_scalar<formula::Subtract, true>(b, a); }
Array operator/(Scalar a, const Array& b) { return with_scalar<formula::Divide, true>(b, a); }

}  // namespace mxl
