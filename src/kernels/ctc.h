#pragma once

#include <cstdint>

#include "platform/isa.h"

namespace mxl {

// Sums over the paths through a chain of states that start in one of the first two, and at each
// step stay, move on by one, or move on by two. Everything is a logarithm of a probability.
//
// `emissions` and `arrivals` are (steps, states); `skips` is 0 for the states that may be reached
// by a move of two, and -infinity for the others. An arrival is the sum over the paths that reach
// its state, without the emission there, and less a constant for each step that keeps it small.
// Returns the sum over the paths that end in one of the last two states.
template <Isa, class T>
double sum_paths(const T* emissions, const T* skips, int64_t steps, int64_t states, T* arrivals);

}  // namespace mxl
