/* Uses the library from plain C: a cached op, its gradient, a graph and an error. */
#include "mxlite/c_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == MXL_OK)

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s does not hold; last error: %s\n", line, text, mxl_last_error());
  exit(1);
}

static mxl_array* matrix(const float* values, int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns};
  mxl_array* array = NULL;
  OK(mxl_array_create(values, shape, 2, MXL_FLOAT32, MXL_CPU, 0, &array));
  return array;
}

static int holds(const mxl_array* array, const float* expected, size_t bytes) {
  float values[8];
  OK(mxl_array_read(array, values, bytes));
  return memcmp(values, expected, bytes) == 0;
}

/* Threaded work and an error need what the library keeps for a thread, also in an exit handler. */
static void compute_and_fail(void) {
  const float zero = 0;
  const mxl_attr shape = {"shape", MXL_TEXT, 0, {.text = "(1000, 1000)"}};
  const mxl_record* record;
  mxl_op *zeros, *sum;
  mxl_array *x, *total;
  mxl_runtime_set_threads(2);
  OK(mxl_record_find("_zeros", &record));
  OK(mxl_op_create(record, 0, &shape, 1, &zeros));
  OK(mxl_record_find("sum", &record));
  OK(mxl_op_create(record, 1, NULL, 0, &sum));
  OK(mxl_op_invoke(zeros, NULL, 0, &x, 1));
  const mxl_array* input = x;
  OK(mxl_op_invoke(sum, &input, 1, &total, 1));
  EXPECT(holds(total, &zero, sizeof zero));
  mxl_array_free(total);
  for (int i = 0; i < 2; ++i) EXPECT(mxl_op_invoke(NULL, &input, 1, &total, 1) == MXL_VALUE_ERROR);
  EXPECT(strcmp(mxl_last_error(), "a handle or pointer is null") == 0);
  mxl_array_free(x);
  mxl_op_free(sum);
  mxl_op_free(zeros);
}

int main(void) {
  const float data[] = {1, 2, 3}, weights[] = {1, 0, 1, 0, 2, 0};
  const float product[] = {4, 4}, weight_gradient[] = {1, 2, 3, 1, 2, 3};
  const mxl_attr attrs[] = {{"num_hidden", MXL_INTEGER, 0, {.integer = 2}},
                            {"no_bias", MXL_TEXT, 0, {.text = "True"}}};
  mxl_array *x = matrix(data, 1, 3), *weight = matrix(weights, 2, 3), *grad = matrix(NULL, 2, 3);
  const mxl_array* inputs[] = {x, weight};
  const mxl_record* record;
  mxl_op *layer, *graph;
  mxl_array* y;

  OK(mxl_record_find("FullyConnected", &record));
  OK(mxl_op_create(record, 2, attrs, 2, &layer));
  OK(mxl_autograd_mark(weight, grad, MXL_GRAD_WRITE));
  mxl_autograd_set_mode(MXL_RECORDING, 1);
  OK(mxl_op_invoke(layer, inputs, 2, &y, 1));
  mxl_autograd_set_mode(MXL_RECORDING, 0);
  const mxl_array* head = y;
  OK(mxl_autograd_backward(&head, NULL, 1, 0));
  EXPECT(holds(y, product, sizeof product));
  EXPECT(holds(grad, weight_gradient, sizeof weight_gradient));
  mxl_array_free(y);

  mxl_symbol* symbol;
  char* names;
  OK(mxl_symbol_compose(record, "fc", attrs, 2, NULL, NULL, 0, &symbol));
  OK(mxl_symbol_list(symbol, MXL_INPUTS, &names));
  EXPECT(strcmp(names, "[\"fc_data\",\"fc_weight\"]") == 0);
  OK(mxl_op_from_symbol(symbol, &graph));
  OK(mxl_op_invoke(graph, inputs, 2, &y, 1));
  EXPECT(holds(y, product, sizeof product));

  const int64_t too_small[] = {1};
  mxl_array* untouched = NULL;
  EXPECT(mxl_array_reshape(weight, too_small, 1, 0, &untouched) == MXL_VALUE_ERROR && !untouched);
  EXPECT(strcmp(mxl_last_error(), "Cannot reshape array of size 6 into shape (1,)") == 0);
  EXPECT(mxl_op_invoke(NULL, inputs, 2, &untouched, 1) == MXL_VALUE_ERROR);
  EXPECT(mxl_op_invoke(layer, inputs, 1, &untouched, 1) == MXL_VALUE_ERROR);

  mxl_text_free(names);
  mxl_symbol_free(symbol);
  mxl_op_free(graph);
  mxl_op_free(layer);
  mxl_array_free(y);
  mxl_array_free(grad);
  mxl_array_free(weight);
  mxl_array_free(x);
  compute_and_fail();
  EXPECT(atexit(compute_and_fail) == 0);
  puts("The C API works.");
  return 0;
}
