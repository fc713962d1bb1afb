#include "ops/optimizer/batch.h"

#include <algorithm>

#include "platform/parallel.h"

namespace mxl {

int num_states(UpdateRule rule) {
  using R = UpdateRule;
  if (rule == R::sgd || rule == R::signsgd) return 0;
  if (rule == R::rmspropalex || rule == R::ftml) return 3;
  const bool has_one = rule == R::sgd_mom || rule == R::nag_mom || rule == R::signum ||
                       rule == R::adagrad || rule == R::rmsprop;
  return has_one ? 1 : 2;
}

void UpdateBatch::add(const Hyperparameters& hyper, const Array& weight, const Array& grad,
                      const Inputs& in, int first_state, const Array& out) {
  UpdateArrays arrays{weight.data(), grad.data(), out.mutable_data(), {}};
  for (int i = 0; i < num_states(rule_); ++i) arrays.states[i] = in[first_state + i].mutable_data();
  const int64_t begin = jobs_.empty() ? 0 : round_up(jobs_.back().end, kBlock);
  jobs_.push_back({hyper, arrays, weight.dtype(), begin, begin + weight.size()});
}

void UpdateBatch::run() const {
  if (jobs_.empty()) return;
  const double cost = kBlock * (1 + 2 * num_states(rule_));
  parallel_for(ceil_div(jobs_.back().end, kBlock), cost, [&](int64_t first, int64_t last) {
    for (const Job& job : jobs_) {
      const int64_t begin = std::max(job.begin, first * kBlock) - job.begin;
      const int64_t end = std::min(job.end, last * kBlock) - job.begin;
      if (begin >= end) continue;
      visit_float(job.dtype, [&](auto zero) {
        MXL_KERNEL(update_elements, decltype(zero))(rule_, job.hyper, job.arrays, begin, end);
      });
    }
  });
}

std::vector<double> sums_of_squares(const Inputs& arrays, double scale) {
  constexpr int64_t kPiece = 1 << 14;  // fixed, so that the threads do not change the sums
  struct Piece {
    int array;
    int64_t begin;
    double sum;
  };
  std::vector<Piece> pieces;
  double elements = 0;
  for (int i = 0; i < arrays.size(); ++i) {
    for (int64_t at = 0; at < arrays[i].size(); at += kPiece) pieces.push_back({i, at, 0});
    elements += arrays[i].size();
  }
  const double cost = elements / std::max<size_t>(pieces.size(), 1);
  parallel_for(pieces.size(), cost, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      Piece& piece = pieces[i];
      const Array& x = arrays[piece.array];
      piece.sum = visit_float(x.dtype(), [&](auto zero) {
        using T = decltype(zero);
        const int64_t count = std::min(kPiece, x.size() - piece.begin);
        return MXL_KERNEL(sum_of_squares, T)(x.data<T>() + piece.begin, count, scale);
      });
    }
  });
  std::vector<double> sums(arrays.size());
  for (const Piece& piece : pieces) sums[piece.array] += piece.sum;
  return sums;
}

}  // namespace mxl
