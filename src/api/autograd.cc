#include "api/boundary.h"
#include "autograd/driver.h"
#include "core/mode.h"
#include "core/tape.h"

using namespace mxl;

namespace {

bool& flag(mxl_mode which) {
  Mode& current = mode();
  return which == MXL_RECORDING  ? current.recording
         : which == MXL_TRAINING ? current.training
                                 : current.reads_live;
}

Heads given_heads(const mxl_array* const* values, const mxl_array* const* gradients, int count,
                  int flags) {
  require(!(flags & ~(MXL_RETAIN_GRAPH | MXL_CREATE_GRAPH | MXL_TRAIN_MODE)), "the flags ", flags,
          " are not valid");
  Heads heads{{},
              {},
              (flags & MXL_RETAIN_GRAPH) != 0,
              (flags & MXL_CREATE_GRAPH) != 0,
              (flags & MXL_TRAIN_MODE) != 0};
  for (const Array& value : given_arrays(values, count)) heads.values.push_back(value);
  heads.gradients.resize(count);
  for (int i = 0; gradients && i < count; ++i) {
    if (gradients[i]) heads.gradients[i] = *gradients[i];
  }
  return heads;
}

TapeNode* variable(const mxl_array* array) {
  TapeNode* node = tape_node(given(array));
  return node && node->is_variable() ? node : nullptr;
}

}  // namespace

int mxl_autograd_get_mode(mxl_mode which) { return which <= MXL_READS_LIVE && flag(which); }

int mxl_autograd_set_mode(mxl_mode which, int value) {
  return which <= MXL_READS_LIVE && std::exchange(flag(which), value);
}

int mxl_autograd_is_tracked(const mxl_array* array) { return array && tape_node(*array); }

mxl_status mxl_autograd_mark(mxl_array* array, const mxl_array* grad, mxl_grad_req request) {
  const unsigned number = request;  // C can pass any
  return guarded([&] {
    require(number <= MXL_GRAD_ADD, "there is no grad_req numbered ", number);
    mark_variable(given(array), given(grad), mxl_grad_req(number));
  });
}

mxl_status mxl_autograd_get_grad(const mxl_array* array, mxl_array** result) {
  return guarded([&] {
    const TapeNode* node = variable(array);
    given(result) = nullptr;
    if (node) give(result, Array(*node->grad));
  });
}

mxl_status mxl_autograd_fresh(const mxl_array* array, int value, int* previous) {
  return guarded([&] {
    TapeNode* node = variable(array);
    given(previous) = node && node->has_fresh_grad;
    if (node && value >= 0) node->has_fresh_grad = value;
  });
}

mxl_status mxl_autograd_take_fresh(const mxl_array* const* arrays, int count, int* stale,
                                   int* num_stale) {
  return guarded([&] {
    given_arrays(arrays, count);
    given(stale, count);
    given(num_stale) = 0;
    for (int i = 0; i < count; ++i) {
      TapeNode* node = variable(arrays[i]);
      if (!node || !std::exchange(node->has_fresh_grad, false)) stale[(*num_stale)++] = i;
    }
  });
}

mxl_status mxl_autograd_backward(const mxl_array* const* heads, const mxl_array* const* head_grads,
                                 int num_heads, int flags) {
  return guarded([&] { backward(given_heads(heads, head_grads, num_heads, flags)); });
}

mxl_status mxl_autograd_grad(const mxl_array* const* heads, const mxl_array* const* head_grads,
                             int num_heads, int flags, const mxl_array* const* variables,
                             int num_variables, mxl_array** results) {
  return guarded([&] {
    given(results, num_variables);
    for (Array& gradient : gradients(given_heads(heads, head_grads, num_heads, flags),
                                     given_arrays(variables, num_variables))) {
      give(results++, std::move(gradient));
    }
  });
}
