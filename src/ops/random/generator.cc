#include "ops/random/generator.h"

#include <pthread.h>
#include <sys/random.h>

#include <limits>

#include "platform/lock.h"

namespace mxl {
namespace {

enum class Seeded { not_yet, by_system, by_user };

Seeded seeded = Seeded::not_yet;
RandomStream upcoming{};

const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  if (seeded == Seeded::by_system) seeded = Seeded::not_yet;
});

}  // namespace

void seed_streams(uint64_t seed) {
  Lock lock;
  seeded = Seeded::by_user;
  upcoming = {seed, 0};
}

RandomStream next_stream() {
  Lock lock;
  if (seeded == Seeded::not_yet) {
    if (getentropy(&upcoming.seed, sizeof upcoming.seed) != 0) {
      fail(MXL_ERROR, "the system gave no random seed; call random.seed");
    }
    seeded = Seeded::by_system;
  }
  ++upcoming.serial;
  return upcoming;
}

void fill_random(const Array& out, Variate variate, double offset, double scale) {
  const RandomStream stream = next_stream();
  visit_float(out.dtype(), [&](auto zero) {
    using T = decltype(zero);
    // Rounding must not reach the open end of a uniform distribution's range.
    const T highest = variate == Variate::uniform ? std::nextafter(T(offset + scale), T(offset))
                                                  : std::numeric_limits<T>::infinity();
    T* values = out.mutable_data<T>();
    MXL_KERNEL(random_fill, T)(variate, stream, offset, scale, highest, values, out.size());
  });
}

void drop_elements(const Array& x, double p, RandomStream stream, const Array& out) {
  visit_float(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    MXL_KERNEL(random_drop, T)(stream, p, x.data<T>(), out.mutable_data<T>(), x.size());
  });
}

Shape with_sample_axes(Shape batch, Span<int64_t> axes) {
  for (int64_t extent : axes) require(extent >= 0, "the shape ", axes, " has a negative extent");
  batch.append(axes);
  return batch.or_scalar();
}

void Generator::refill() {
  MXL_KERNEL(random_block, uint32_t)(stream_, blocks_++, words_);
  used_ = 0;
}

// Marsaglia's polar method, which gives two at a time.
double Generator::normal() {
  if (!std::isnan(spare_normal_)) return std::exchange(spare_normal_, NAN);
  for (;;) {
    const double x = uniform(-1, 1), y = uniform(-1, 1), square = x * x + y * y;
    if (square >= 1) continue;
    const double stretch = std::sqrt(-2 * std::log(square) / square);
    spare_normal_ = y * stretch;
    return x * stretch;
  }
}

// Marsaglia and Tsang, 2000.
double Generator::gamma(double shape) {
  if (shape < 1) {
    const double boosted = gamma(shape + 1);
    return boosted * std::pow(uniform(), 1 / shape);
  }
  const double mode = shape - 1.0 / 3, spread = 1 / std::sqrt(9 * mode);
  for (;;) {
    const double x = normal(), root = 1 + spread * x, cube = root * root * root, u = uniform();
    if (root <= 0) continue;
    if (u < 1 - 0.0331 * (x * x) * (x * x)) return mode * cube;
    if (std::log(u) < x * x / 2 + mode * (1 - cube + std::log(cube))) return mode * cube;
  }
}

double Generator::poisson(double mean) {
  if (mean < 10) {
    double count = 0, term = std::exp(-mean);
    for (double rest = uniform() - term; rest > 0 && term > 0; rest -= term) term *= mean / ++count;
    return count;
  }
  // From here on the test below loses its digits, and the skew is too small to be seen.
  if (!(mean < 1e12))
    return std::isinf(mean) ? mean : std::round(mean + std::sqrt(mean) * normal());
  // Hormann's transformed rejection with a squeeze, 1993.
  const double b = 0.931 + 2.53 * std::sqrt(mean), a = 0.02483 * b - 0.059;
  for (;;) {
    const double u = uniform() - 0.5, v = uniform(), margin = 0.5 - std::abs(u);
    const double count = std::floor((2 * a / margin + b) * u + mean + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 0 || (margin < 0.013 && v > margin)) continue;
    const double hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    int sign;
    if (std::log(hat) <= count * std::log(mean) - mean - lgamma_r(count + 1, &sign)) return count;
  }
}

}  // namespace mxl
