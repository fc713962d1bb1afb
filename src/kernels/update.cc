#include "kernels/update.h"

#include <algorithm>
#include <limits>

#include "kernels/simd_math.h"

namespace mxl {
namespace {

// Each rule is a function of a weight, its gradient and its states, which it changes.
template <class T>
class Rules {
 public:
  using V = Lanes<T>;

  explicit Rules(const Hyperparameters& h)
      : lr(h.lr),
        wd(h.wd),
        rescale(h.rescale_grad),
        most_gradient(limit(h.clip_gradient)),
        most_weight(limit(h.clip_weights)),
        momentum(h.momentum),
        beta1(h.beta1),
        beta2(h.beta2),
        epsilon(h.epsilon),
        eta(h.eta),
        wd_lh(h.wd_lh),
        lamda1(h.lamda1),
        beta(h.beta),
        unbias1(h.t > 0 ? 1 / (1 - std::pow(h.beta1, h.t)) : 1),
        unbias2(h.t > 0 ? 1 / (1 - std::pow(h.beta2, h.t)) : 1),
        adam_lr(lr * unbias1 / std::sqrt(unbias2)),
        decays_new_weight(h.decays_new_weight) {}

  V sgd(V w, V g) const { return w - lr * (clipped(g) + wd * w); }

  V sgd_mom(V w, V g, V& mom) const {
    mom = momentum * mom - lr * (clipped(g) + wd * w);
    return w + mom;
  }

  V nag_mom(V w, V g, V& mom) const {
    const V step = lr * (clipped(g) + wd * w);
    mom = momentum * mom - step;
    const V change = momentum * mom - step;
    if (decays_new_weight) mom = mom - lr * wd * change;
    return w + change;
  }

  V signsgd(V w, V g) const { return w - lr * (sign(g) + wd * w); }

  V signum(V w, V g, V& mom) const {
    blend(mom, momentum, -(clipped(g) + wd * w));
    return w + lr * (sign(mom) - wd_lh * w);
  }

  V adam(V w, V g, V& mean, V& var) const {
    moments(decayed(g, w), mean, var);
    return w - adam_lr * mean / (sqrt(var) + epsilon);
  }

  V adamw(V w, V g, V& mean, V& var) const {
    moments(clipped(g), mean, var);
    return w - eta * (adam_lr * mean / (sqrt(var) + epsilon) + wd * w);
  }

  V adamax(V w, V g, V& mean, V& peak) const {
    g = decayed(g, w);
    blend(mean, beta1, g);
    peak = maximum(beta2 * peak, abs(g));
    return select(peak == 0, w, w - lr * unbias1 * mean / peak);
  }

  V adagrad(V w, V g, V& history) const {
    g = clipped(g);
    history += g * g;
    return w - lr * (g / sqrt(history + epsilon) + wd * w);
  }

  V adadelta(V w, V g, V& var, V& step_var) const {
    g = clipped(g);
    blend(var, beta1, g * g);
    const V step = g * sqrt((step_var + epsilon) / (var + epsilon));
    blend(step_var, beta1, step * step);
    return w - (step + wd * w);
  }

  V rmsprop(V w, V g, V& var) const {
    g = decayed(g, w);
    blend(var, beta1, g * g);
    return clip(w - lr * g / sqrt(var + epsilon), most_weight);
  }

  V rmspropalex(V w, V g, V& var, V& mean, V& step) const {
    g = decayed(g, w);
    blend(var, beta1, g * g);
    blend(mean, beta1, g);
    step = beta2 * step - lr * g / sqrt(var - mean * mean + epsilon);
    return clip(w + step, most_weight);
  }

  V ftrl(V w, V g, V& z, V& history) const {
    g = clipped(g);
    const V before = sqrt(history);
    history += g * g;
    const V after = sqrt(history);
    z += g - (after - before) * w / lr;
    return select(abs(z) <= lamda1, V(0), (sign(z) * lamda1 - z) / ((beta + after) / lr + wd));
  }

  V ftml(V w, V g, V& d, V& var, V& z) const {
    g = decayed(g, w);
    blend(var, beta2, g * g);
    const V next_d = (sqrt(var * unbias2) + epsilon) / (lr * unbias1);
    blend(z, beta1, g);
    z = z - (next_d - beta1 * d) * w;
    d = next_d;
    return -z / d;
  }

  V lamb(V w, V g, V& mean, V& var) const {
    moments(clipped(g), mean, var);
    return mean * unbias1 / (sqrt(var * unbias2) + epsilon) + wd * w;
  }

 private:
  static T limit(double clip) { return clip < 0 ? std::numeric_limits<T>::infinity() : T(clip); }
  static V clip(V x, T most) { return at_most(at_least(x, V(-most)), V(most)); }
  static V sign(V x) { return select(x != x, x, V(x > 0) - V(x < 0)); }
  static void blend(V& average, T keep, V x) { average = keep * average + (1 - keep) * x; }

  V clipped(V g) const { return clip(rescale * g, most_gradient); }
  V decayed(V g, V w) const { return clip(rescale * g + wd * w, most_gradient); }
  void moments(V g, V& mean, V& var) const {
    blend(mean, beta1, g);
    blend(var, beta2, g * g);
  }

  T lr, wd, rescale, most_gradient, most_weight, momentum, beta1, beta2, epsilon;
  T eta, wd_lh, lamda1, beta, unbias1, unbias2, adam_lr;
  bool decays_new_weight;
};

// The averages of a weight that gets no gradient would otherwise decay into subnormal numbers and
// stay there, and many CPUs are far slower on those.
template <class T>
MXL_INLINE Lanes<T> flushed(Lanes<T> x) {
  return select(abs(x) < std::numeric_limits<T>::min(), Lanes<T>(0), x);
}

template <class T, auto rule, int... state>
__attribute__((flatten)) void sweep(const Hyperparameters& hyper, const UpdateArrays& arrays,
                                    int64_t begin, int64_t end) {
  const Rules<T> rules(hyper);
  const T* weight = static_cast<const T*>(arrays.weight) + begin;
  const T* grad = static_cast<const T*>(arrays.grad) + begin;
  T* out = static_cast<T*>(arrays.out) + begin;
  [[maybe_unused]] T* states[kMostStates] = {static_cast<T*>(arrays.states[state]) + begin...};
  for_each_vector<T>(end - begin, [&](int64_t i, auto count) {
    [[maybe_unused]] Lanes<T> values[kMostStates] = {load(states[state] + i, count)...};
    const auto result =
        (rules.*rule)(load(weight + i, count), load(grad + i, count), values[state]...);
    (store(states[state] + i, flushed(values[state]), count), ...);
    store(out + i, result, count);
  });
}

}  // namespace

template <Isa, class T>
void update_elements(UpdateRule rule, const Hyperparameters& hyper, const UpdateArrays& arrays,
                     int64_t begin, int64_t end) {
  using R = Rules<T>;
  // In the order of UpdateRule, each with the positions of its states.
  static constexpr decltype(&sweep<T, &R::sgd>) sweeps[] = {
      sweep<T, &R::sgd>,         sweep<T, &R::sgd_mom, 0>,
      sweep<T, &R::nag_mom, 0>,  sweep<T, &R::signsgd>,
      sweep<T, &R::signum, 0>,   sweep<T, &R::adam, 0, 1>,
      sweep<T, &R::adamw, 0, 1>, sweep<T, &R::adamax, 0, 1>,
      sweep<T, &R::adagrad, 0>,  sweep<T, &R::adadelta, 0, 1>,
      sweep<T, &R::rmsprop, 0>,  sweep<T, &R::rmspropalex, 0, 1, 2>,
      sweep<T, &R::ftrl, 0, 1>,  sweep<T, &R::ftml, 0, 1, 2>,
      sweep<T, &R::lamb, 0, 1>};
  sweeps[static_cast<int>(rule)](hyper, arrays, begin, end);
}
MXL_BUILD_FLOAT_KERNELS(update_elements);

template <Isa, class T>
double sum_of_squares(const T* x, int64_t count, double scale) {
  constexpr int64_t kPerCarry = 32 * kLanes<T>;  // after this many terms float64 takes over
  const Lanes<T> factor = scale;
  double total = 0;
  for (int64_t first = 0; first < count; first += kPerCarry) {
    Lanes<T> sum = 0;
    for_each_vector<T>(std::min(kPerCarry, count - first), [&](int64_t i, auto lanes) {
      const Lanes<T> term = load(x + first + i, lanes) * factor;
      sum += term * term;
    });
    total += sum_lanes(sum);
  }
  return total;
}
MXL_BUILD_FLOAT_KERNELS(sum_of_squares);

}  // namespace mxl
