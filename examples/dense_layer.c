/* Runs a dense layer through the C API, and differentiates it. */
#include <mxlite/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(mxl_status status) {
  if (status == MXL_OK) return;
  fprintf(stderr, "mxlite: %s\n", mxl_last_error());
  exit(1);
}

static mxl_array* matrix(const float* values, int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns};
  mxl_array* array;
  check(mxl_array_create(values, shape, 2, MXL_FLOAT32, MXL_CPU, 0, &array));
  return array;
}

static void show(const char* name, const mxl_array* array) {
  mxl_array_info info;
  check(mxl_array_inspect(array, &info));
  printf("%s:", name);
  for (int64_t i = 0; i < info.size; ++i) printf(" %g", ((const float*)info.data)[i]);
  printf("\n");
}

int main(void) {
  mxl_array* data = matrix((const float[]){1, 2, 3}, 1, 3);
  mxl_array* weight = matrix((const float[]){1, 0, 1, 0, 3, 0}, 2, 3);
  mxl_array* gradient = matrix(NULL, 2, 3);

  /* The attributes are parsed once; the op can then run any number of times, on any thread. */
  const mxl_attr attrs[] = {{"num_hidden", MXL_INTEGER, 0, {.integer = 2}},
                            {"no_bias", MXL_TEXT, 0, {.text = "True"}}};
  const mxl_record* record;
  mxl_op* layer;
  check(mxl_record_find("FullyConnected", &record));
  check(mxl_op_create(record, 2, attrs, 2, &layer));

  mxl_array* output;
  check(mxl_autograd_mark(weight, gradient, MXL_GRAD_WRITE));
  mxl_autograd_set_mode(MXL_RECORDING, 1);
  check(mxl_op_invoke(layer, (const mxl_array*[]){data, weight}, 2, &output, 1));
  mxl_autograd_set_mode(MXL_RECORDING, 0);
  check(mxl_autograd_backward((const mxl_array*[]){output}, NULL, 1, 0));

  show("output", output);
  show("gradient", gradient);

  mxl_op_free(layer);
  mxl_array_free(output);
  mxl_array_free(gradient);
  mxl_array_free(weight);
  mxl_array_free(data);
  return 0;
}
