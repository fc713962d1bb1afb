// Operators that make arrays from nothing but attributes, or another array's type.
#include "ops/creation.h"

#include <cmath>

#include "platform/pages.h"

namespace mxl {
namespace {

struct Full : Source {
  const bool takes_value;
  Scalar value;
  Full(bool any_value, Scalar fixed) : takes_value(any_value), value(fixed) {}

  void configure(Setup& s) override {
    shape_attr(s);
    device_attr(s);
    dtype_attr(s);
    if (takes_value) s.required("value", value, "The value of every element.");
    s.traits.computes = Computes::any;
    s.traits.in_place = true;
  }

  void run(const Inputs&, const Arrays& out) const override { out[0].fill(value); }
};

struct FullLike : Operator {
  const Scalar value;
  std::optional<DType> dtype;
  explicit FullLike(Scalar fixed) : value(fixed) {}

  void configure(Setup& s) override {
    s.input("data");
    s.attr("dtype", dtype, "The dtype of the result; by default, that of the input.");
    s.traits.computes = Computes::any;
    s.traits.partial_shapes = s.traits.in_place = s.traits.zero_gradient = true;
  }

  void infer_dtypes(DTypes& d) const override { dtype ? d.output(*dtype) : d.all_same(); }
  void run(const Inputs&, const Arrays& out) const override { out[0].fill(value); }
};

// A parameter's gradient starts as this: one that only serves prediction is never written.
struct DormantZeros : FullLike {
  DormantZeros() : FullLike(0) {}

  void configure(Setup& s) override {
    FullLike::configure(s);
    s.traits.in_place = false;  // so the result is the whole of a new storage
  }

  void run(const Inputs& in, const Arrays& out) const override {
    if (!zero_by_release(out[0].mutable_data(), out[0].bytes())) FullLike::run(in, out);
  }
};

// out[i] = value(i), computed as T and converted in small pieces.
template <class T, class Value>
void tabulate(const Array& out, Value value) {
  constexpr DType dtype = std::is_integral_v<T> ? DType::int64 : DType::float64;
  constexpr int64_t kPiece = 512;
  std::byte* target = out.mutable_data();
  parallel_for(out.size(), 2, [&](int64_t begin, int64_t end) {
    T piece[kPiece];
    for (int64_t first = begin; first < end; first += kPiece) {
      const int count = std::min(kPiece, end - first);
#pragma omp simd
      for (int i = 0; i < count; ++i) piece[i] = value(static_cast<T>(first) + i);
      convert_elements(piece, dtype, target + first * item_size(out.dtype()), out.dtype(), count);
    }
  });
}

// What arange and arange_like share.
struct Progression {
  Scalar start = 0, step = 1;
  int64_t repeat = 1;

  void step_attrs(Setup& s) {
    s.attr("step", step, "The difference between successive values.");
    s.attr("repeat", repeat, "How many times each value appears.");
    s.check(repeat >= 1, "repeat must be positive, not ", repeat);
    s.traits.computes = Computes::any;
    s.traits.in_place = true;
  }

  template <class T>
  void fill(const Array& out, T origin, T stride) const {
    if (repeat == 1) return tabulate<T>(out, [=](T i) { return origin + i * stride; });
    tabulate<T>(out, [&](int64_t i) { return origin + i / repeat * stride; });
  }

  void fill(const Array& out) const {
    if (start.is_whole() && step.is_whole() && !is_floating(out.dtype()))
      return fill(out, start.whole(), step.whole());
    fill(out, start.real(), step.real());
  }
};

struct Arange : Source {
  Progression values;
  std::optional<Scalar> stop;
  bool infers_range = false;

  void configure(Setup& s) override {
    s.required("start", values.start, "The first value; without stop, the end, counting from 0.");
    s.attr("stop", stop, "The end, which is left out.");
    values.step_attrs(s);
    s.attr("infer_range", infers_range,
           "Without stop, take the length from how the result is used.");
    device_attr(s);
    dtype_attr(s);
    s.check(values.step.real() != 0, "step must not be 0");
  }

  Progression resolved() const {
    return {stop || infers_range ? values.start : 0, values.step, values.repeat};
  }

  int64_t length() const {
    const Scalar start = resolved().start, end = stop.value_or(values.start);
    // The difference of whole numbers stays exact where they are too large for float64.
    const double span = start.is_whole() && end.is_whole()
                            ? static_cast<double>(__int128_t{end.whole()} - start.whole())
                            : end.real() - start.real();
    const double count = std::ceil(span / values.step.real()) * values.repeat;
    require(count < 0x1p62, "the range from ", start, " to ", end, " in steps of ", values.step,
            " is too long");
    return std::max(count, 0.0);
  }

  void infer_shapes(Shapes& s) const override {
    const bool is_open = infers_range && !stop;
    require(s.in_graph || !is_open, "infer_range only works in a graph");
    s.output({is_open ? kUnknown : length()});
  }

  void run(const Inputs&, const Arrays& out) const override { resolved().fill(out[0]); }
};

struct ArangeLike : Operator {
  Progression values;
  Device target;
  std::optional<int64_t> axis;

  void configure(Setup& s) override {
    s.input("data");
    s.attr("start", values.start, "The first value.");
    values.step_attrs(s);
    s.attr("ctx", target, "The device of the result; by default, that of the input.");
    s.attr("axis", axis, "Give a vector as long as this axis, instead of the input's shape.");
    s.traits.zero_gradient = s.traits.partial_shapes = true;
  }

  void infer_shapes(Shapes& s) const override {
    if (!axis) return s.all_same();
    s.output({s.has_rank(0) ? s.in()[s.in().axis(*axis)] : kUnknown});
  }

  Device device(const Inputs& in) const override {
    return target == Device{} ? in[0].device() : target;
  }
  void run(const Inputs&, const Arrays& out) const override { values.fill(out[0]); }
};

struct Linspace : Source {
  double start = 0, stop = 0;
  int64_t count = 0;
  bool has_end = true;

  void configure(Setup& s) override {
    s.required("start", start, "The first value.");
    s.required("stop", stop, "The end.");
    s.required("num", count, "The number of values.");
    s.attr("endpoint", has_end, "Whether stop is the last value.");
    device_attr(s);
    dtype_attr(s);
    s.check(count >= 0, "num must not be negative, but is ", count);
    s.traits.computes = Computes::any;
    s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override { s.output({count}); }

  void run(const Inputs&, const Arrays& out) const override {
    Progression{start, (stop - start) / std::max<int64_t>(1, count - has_end)}.fill(out[0]);
    if (has_end && count > 1) out[0].view({1}, count - 1).fill(stop);
  }
};

struct Eye : Source {
  int64_t rows = 0, columns = 0, diagonal = 0;

  void configure(Setup& s) override {
    s.required("N", rows, "The number of rows.");
    s.attr("M", columns, "The number of columns; 0 for as many as there are rows.");
    s.attr("k", diagonal, "Which diagonal has the ones; those above the main one are positive.");
    device_attr(s);
    dtype_attr(s);
    s.check(rows >= 0 && columns >= 0, "the sizes ", rows, " and ", columns,
            " must not be negative");
    s.traits.computes = Computes::any;
    s.traits.in_place = true;
  }

  void infer_shapes(Shapes& s) const override { s.output({rows, columns ? columns : rows}); }

  void run(const Inputs&, const Arrays& out) const override {
    out[0].fill(0);
    std::byte* elements = out[0].mutable_data();
    const int64_t width = out[0].shape(1), shift = std::clamp(diagonal, -rows, width);
    for (int64_t i = std::max<int64_t>(0, -shift); i < std::min(rows, width - shift); ++i) {
      Scalar(1).store(dtype, elements + (i * width + i + shift) * item_size(dtype));
    }
  }
};

struct Measure : Operator {
  const bool is_size;
  explicit Measure(bool gives_size) : is_size(gives_size) {}

  void configure(Setup& s) override {
    s.input("data");
    s.traits.computes = Computes::any;
    s.traits.zero_gradient = true;
  }

  void infer_shapes(Shapes& s) const override { s.output({is_size ? 1 : s.in().rank()}); }
  void infer_dtypes(DTypes& d) const override { d.output(DType::int64); }

  void run(const Inputs& in, const Arrays& out) const override {
    if (is_size) return out[0].fill(in[0].size());
    std::copy(in[0].shape().begin(), in[0].shape().end(), out[0].mutable_data<int64_t>());
  }
};

const bool registered[] = {
    define<Arange>("_arange", "Evenly spaced values, from start up to stop."),
    define<ArangeLike>("_contrib_arange_like",
                       "Evenly spaced values, in the input's shape and dtype."),
    define<Linspace>("_linspace", "A given number of evenly spaced values."),
    define<Eye>("_eye", "A matrix with ones on one diagonal and zeros elsewhere."),
    define<Measure>("shape_array", "The shape of the input, as an int64 vector.", false),
    define<Measure>("size_array", "The number of elements of the input, as int64.", true),
    define<Full>("_zeros", "An array of zeros.", false, 0),
    define<Full>("_ones", "An array of ones.", false, 1),
    define<Full>("_full", "An array with one value throughout.", true, 0),
    define<FullLike>("zeros_like", "Zeros in the shape of the input.", 0),
    define<DormantZeros>("_dormant_zeros_like",
                         "Zeros that take no memory until they are written."),
    define<FullLike>("ones_like", "Ones in the shape of the input.", 1),
};

}  // namespace
}  // namespace mxl
