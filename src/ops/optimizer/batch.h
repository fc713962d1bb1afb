// Work on many weights at once, spread over the threads as if they were one array.
#pragma once

#include <vector>

#include "core/array.h"
#include "kernels/update.h"

namespace mxl {

int num_states(UpdateRule rule);

class UpdateBatch {
 public:
  explicit UpdateBatch(UpdateRule rule) : rule_(rule) {}

  // The rule's states are in[first_state] and those after it. All the arrays have one type, float32
  // or float64, and must live until run() returns.
  void add(const Hyperparameters& hyper, const Array& weight, const Array& grad, const Inputs& in,
           int first_state, const Array& out);
  void run() const;

 private:
  static constexpr int64_t kBlock = 64;  // threads share no vector and no cache line

  struct Job {
    Hyperparameters hyper;
    UpdateArrays arrays;
    DType dtype;
    int64_t begin, end;  // among the elements of all the jobs
  };

  UpdateRule rule_;
  std::vector<Job> jobs_;
};

// The sum of (scale * x)^2 for each float32 or float64 array.
std::vector<double> sums_of_squares(const Inputs& arrays, double scale = 1);

}  // namespace mxl
