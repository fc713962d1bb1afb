// The element-by-element rules of the optimizers.
#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

enum class UpdateRule {
  sgd,
  sgd_mom,
  nag_mom,
  signsgd,
  signum,
  adam,
  adamw,
  adamax,
  adagrad,
  adadelta,
  rmsprop,
  rmspropalex,
  ftrl,
  ftml,
  lamb,  // gives the direction of the step, not the new weight
};

// A rule reads only those that it has. A negative clip is none.
struct Hyperparameters {
  double lr = 0, wd = 0, rescale_grad = 1, clip_gradient = -1, clip_weights = -1;
  double momentum = 0, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double eta = 1, wd_lh = 0, lamda1 = 0.01, beta = 1;
  // Whether NAG's momentum takes its weight decay from the new weight, as in MXNet's optimizer.
  bool decays_new_weight = false;
  double t = 0;  // the number of this update; with 0 the averages' bias is not corrected
};

constexpr int kMostStates = 3;

// The arrays of one weight, all of one type. `out` may be one of the others.
struct UpdateArrays {
  const void *weight, *grad;
  void *out, *states[kMostStates];
};

template <Isa, class T>
void update_elements(UpdateRule rule, const Hyperparameters& hyper, const UpdateArrays& arrays,
                     int64_t begin, int64_t end);

// The sum of (scale * x)^2, on the calling thread.
template <Isa, class T>
double sum_of_squares(const T* x, int64_t count, double scale);

}  // namespace mxl
