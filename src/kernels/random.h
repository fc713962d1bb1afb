// Counter-based random numbers. Number i of a stream is a function of the stream and of i alone, so
// results do not depend on how threads share the work.
#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

struct RandomStream {
  uint64_t seed, serial;
  uint64_t branch = 0;  // each branch is an independent stream too
};

constexpr int kRandomBlock = 64;  // how many words are made at a time

// One block of uniformly distributed words. T is uint32_t.
template <Isa, class T>
void random_block(RandomStream stream, uint64_t block, T* words);

// Uniform in [0, 1), standard normal, and exponential with mean 1.
enum class Variate { uniform, normal, exponential };

// out = min(offset + scale * variate, highest)
template <Isa, class T>
void random_fill(Variate variate, RandomStream stream, T offset, T scale, T highest, T* out,
                 int64_t count);

// Each element becomes 0 with probability p, and is divided by 1 - p otherwise. As in MXNet, p = 1
// gives 0 / 0.
template <Isa, class T>
void random_drop(RandomStream stream, double p, const T* in, T* out, int64_t count);

}  // namespace mxl
