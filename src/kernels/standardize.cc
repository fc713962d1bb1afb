#include "kernels/lines.h"
#include "kernels/normalize.h"
#include "platform/memory.h"

namespace mxl {
namespace {

constexpr double kCost = 3;

template <class Each>
struct Moments {
  Each mean, deviation, inverse;

  template <class Place, class T>
  Lanes<T> standard(Place at, const T* x) const {
    return (at.load(x) - at(mean)) * at(inverse);
  }
};

// Two passes, since the mean of the squares would lose the variance of data that is far from zero.
template <class Line, class T>
auto moments(const Line& line, const T* x, T eps) {
  using V = Lanes<T>;
  const V length = line.length;
  const auto total = line.sum([&](auto at) { return at.load(x); });
  const auto mean = line.map([&](V v) { return v / length; }, total);
  const auto squares = line.sum([&](auto at) {
    at.fetch_next(x);
    const V distance = at.load(x) - at(mean);
    return distance * distance;
  });
  const auto deviation = line.map([&](V v) { return sqrt(v / length + eps); }, squares);
  return Moments<std::decay_t<decltype(mean)>>{mean, deviation,
                                               line.map([](V v) { return 1 / v; }, deviation)};
}

template <class Line, class T, class Affine>
void forward(const Line& line, const Standardization<T>& p, Standardized<T*> out, Affine affine) {
  const auto m = moments(line, p.x, p.eps);
  if (out.mean) line.write(out.mean, m.mean);
  if (out.deviation) line.write(out.deviation, m.deviation);
  line.for_each([&](auto at) {
    at.fetch_next(out.y);
    at.store(out.y, affine(at, m.standard(at, p.x)));
  });
}

// `scaled_head(at, standard)` is the head times gamma, and is called once for each place. The sums
// are of that, and of its product with the standardised input.
template <class Line, class T, class Each, class ScaledHead>
void write_input_gradient(const Line& line, const Standardization<T>& p, const Moments<Each>& m,
                          Standardized<const T*> heads, const Each& head_sum,
                          const Each& product_sum, T* dx, ScaledHead scaled_head) {
  using V = Lanes<T>;
  // What each element gets through a statistic: by way of the output, and from its own head.
  const auto share = [&](const Each& total, const T* head) {
    return line.map([&](V sum, V inverse, V own) { return (own - sum * inverse) / line.length; },
                    total, m.inverse, head ? line.read(head) : Each{});
  };
  const Each by_mean = share(head_sum, heads.mean);
  const Each by_deviation = share(product_sum, heads.deviation);
  line.for_each([&](auto at) {
    const V standard = m.standard(at, p.x), indirect = standard * at(by_deviation) + at(by_mean);
    at.store(dx, scaled_head(at, standard) * at(m.inverse) + indirect);
  });
}

template <class T>
void gradient_by_rows(const Standardization<T>& p, Standardized<const T*> heads, T* dx, T* dgamma,
                      T* dbeta) {
  using V = Lanes<T>;
  const int64_t rows = p.extents.outer;
  const Scratch<T> terms(2 * rows);
  T *gamma_terms = terms.data(), *beta_terms = gamma_terms + rows;
  Lines<T>{p.extents}.for_each_row(2 * kCost, [=](Row<T> row) {
    const V gamma = p.gamma[row.index % p.period];
    const auto m = moments(row, p.x, p.eps);
    const V head_sum = row.sum([&](auto at) { return at.load(heads.y); });
    const V product_sum = row.sum([&](auto at) { return at.load(heads.y) * m.standard(at, p.x); });
    row.write(beta_terms, head_sum);
    row.write(gamma_terms, product_sum);
    write_input_gradient(row, p, m, heads, head_sum * gamma, product_sum * gamma, dx,
                         [&](auto at, V) { return at.load(heads.y) * gamma; });
  });
  reduce<kIsa>(Reduction::sum, gamma_terms, {1, rows / p.period, p.period}, dgamma);
  reduce<kIsa>(Reduction::sum, beta_terms, {1, rows / p.period, p.period}, dbeta);
}

// Lines add to the sums of their group. The groups do not depend on the number of threads.
template <class T>
void gradient_along_axis(const Standardization<T>& p, Standardized<const T*> heads, T* dx,
                         T* dgamma, T* dbeta) {
  using V = Lanes<T>;
  constexpr int64_t kGroup = 32;
  const Lines<T> lines{p.extents};
  const int64_t length = p.extents.length, groups = ceil_div(lines.count(), kGroup);
  const Scratch<T> gamma_sums(groups * length), beta_sums(groups * length);
  parallel_for(
      groups, 2 * kCost * kGroup * lines.elements_in_each(), [&](int64_t begin, int64_t end) {
        for (int64_t group = begin; group < end; ++group) {
          T *gamma_sum = &gamma_sums[group * length], *beta_sum = &beta_sums[group * length];
          std::fill_n(gamma_sum, length, 0);
          std::fill_n(beta_sum, length, 0);
          lines.visit(
              group * kGroup, std::min(lines.count(), (group + 1) * kGroup), [=](auto line) {
                const auto m = moments(line, p.x, p.eps);
                const auto scaled = [&](auto at) { return at.load(heads.y) * at.along(p.gamma); };
                const auto head_sum = line.sum(scaled);
                const auto product_sum =
                    line.sum([&](auto at) { return scaled(at) * m.standard(at, p.x); });
                write_input_gradient(line, p, m, heads, head_sum, product_sum, dx,
                                     [&](auto at, V standard) {
                                       const V head = at.load(heads.y);
                                       at.add_along(gamma_sum, head * standard);
                                       at.add_along(beta_sum, head);
                                       return head * at.along(p.gamma);
                                     });
              });
        }
      });
  reduce<kIsa>(Reduction::sum, gamma_sums.data(), {1, groups, length}, dgamma);
  reduce<kIsa>(Reduction::sum, beta_sums.data(), {1, groups, length}, dbeta);
}

}  // namespace

template <Isa, class T>
void standardize(const Standardization<T>& p, Standardized<T*> out) {
  using V = Lanes<T>;
  const Lines<T> lines{p.extents};
  if (p.period == 0) {
    return lines.for_each(kCost, [=](auto line) {
      forward(line, p, out, [&](auto at, V v) { return v * at.along(p.gamma) + at.along(p.beta); });
    });
  }
  lines.for_each_row(kCost, [=](Row<T> row) {
    const V gamma = p.gamma[row.index % p.period], beta = p.beta[row.index % p.period];
    forward(row, p, out, [&](auto, V v) { return v * gamma + beta; });
  });
}
MXL_BUILD_FLOAT_KERNELS(standardize);

template <Isa, class T>
void standardize_gradient(const Standardization<T>& p, Standardized<const T*> heads, T* dx,
                          T* dgamma, T* dbeta) {
  (p.period == 0 ? gradient_along_axis<T> : gradient_by_rows<T>)(p, heads, dx, dgamma, dbeta);
}
MXL_BUILD_FLOAT_KERNELS(standardize_gradient);

}  // namespace mxl
