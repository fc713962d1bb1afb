/* The C interface of mxlite: the whole contract between the library and its front ends.
 *
 * Arguments are borrowed for the length of a call. Results are written to the caller's memory, only
 * on success, and belong to the caller, who frees each with the function for its type.
 * Every function that can fail returns a status; mxl_last_error() then gives the message.
 */
#ifndef MXLITE_C_API_H_
#define MXLITE_C_API_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct mxl_array mxl_array;   /* a view of storage, and its place on the autograd tape */
typedef struct mxl_record mxl_record; /* a kind of operator; owned by the library */
typedef struct mxl_op mxl_op;         /* an operator with parsed attributes, or a whole graph */
typedef struct mxl_symbol mxl_symbol; /* some outputs of a graph */

/* ---- Errors and the runtime ---- */

typedef enum {
  MXL_OK,
  MXL_ERROR,
  MXL_VALUE_ERROR,
  MXL_TYPE_ERROR,
  MXL_INDEX_ERROR,
  MXL_MEMORY_ERROR,
  MXL_UNSUPPORTED,
  MXL_CALLBACK_ERROR /* a callback failed; whoever supplied it knows why */
} mxl_status;

/* The message of this thread's latest failure, valid until its next one. */
const char* mxl_last_error(void);
void mxl_text_free(char* text);

/* The instruction set in use. Fails if MXLITE_ISA names one that this CPU cannot run. */
mxl_status mxl_runtime_isa(const char** name);
int mxl_runtime_threads(void);
/* Limits the threads that later calls from this thread use. The main thread's limit binds all. */
void mxl_runtime_set_threads(int count);
/* Gives cached free memory back to the system. */
void mxl_runtime_trim(void);
/* `release` is called before long computations, and `acquire` with its result after them. */
void mxl_runtime_set_lock_hooks(void* (*release)(void), void (*acquire)(void*));
/* A handler that returns non-zero makes the call fail. By default warnings go to stderr. */
void mxl_runtime_set_warning_handler(int (*handler)(const char* message));
/* Makes the random numbers that follow repeatable. All CPU devices share one generator. */
mxl_status mxl_random_seed(uint64_t seed, int device_type, int device_id);

/* ---- Arrays ---- */

#define MXL_MAX_RANK 12

/* These numbers, and those of the device types, are the ones in MXNet's files. */
typedef enum {
  MXL_UNKNOWN_DTYPE = -1,
  MXL_FLOAT32,
  MXL_FLOAT64,
  MXL_FLOAT16,
  MXL_UINT8,
  MXL_INT32,
  MXL_INT8,
  MXL_INT64,
  MXL_BOOL
} mxl_dtype;

typedef enum { MXL_CPU = 1, MXL_GPU = 2, MXL_CPU_PINNED = 3, MXL_CPU_SHARED = 5 } mxl_device_type;

/* In inference, -1 stands for an unknown dtype, rank or extent. */
typedef struct {
  int32_t dtype;
  int32_t rank;
  int64_t shape[MXL_MAX_RANK];
} mxl_type;

typedef struct {
  const void* data; /* contiguous, read-only, valid while the array lives unchanged */
  const int64_t* shape;
  int64_t size;
  int32_t rank;
  int32_t dtype;
  int32_t device_type;
  int32_t device_id;
} mxl_array_info;

/* Copies `data`; if that is null, the array holds zeros. */
mxl_status mxl_array_create(const void* data, const int64_t* shape, int rank, int dtype,
                            int device_type, int device_id, mxl_array** result);
void mxl_array_free(mxl_array* array);
mxl_status mxl_array_inspect(const mxl_array* array, mxl_array_info* info);
/* Copies the elements out. `bytes` must be the array's size in bytes. */
mxl_status mxl_array_read(const mxl_array* array, void* destination, int64_t bytes);
/* A view of the same storage. `codes` holds extents and the reshape codes 0 to -4. */
mxl_status mxl_array_reshape(const mxl_array* array, const int64_t* codes, int count, int reverse,
                             mxl_array** result);
/* Changes this handle alone: it keeps its values if the size is equal, else gets new zeros. */
mxl_status mxl_array_set_shape(mxl_array* array, const int64_t* shape, int rank);
/* A view of the same storage that autograd does not track. */
mxl_status mxl_array_detach(const mxl_array* array, mxl_array** result);

typedef enum { MXL_AT, MXL_RANGE, MXL_NEW_AXIS, MXL_ELLIPSIS } mxl_index_kind;
#define MXL_OPEN_END INT64_MIN

/* One item of a basic index, with Python's meaning. MXL_AT uses `start` alone. */
typedef struct {
  int64_t kind, start, stop, step;
} mxl_index;

/* A view if the selection is contiguous, else a copy. */
mxl_status mxl_array_get(const mxl_array* array, const mxl_index* index, int count,
                         mxl_array** result);
/* Writes `value`, cast and broadcast, over the selection. */
mxl_status mxl_array_set(mxl_array* array, const mxl_index* index, int count,
                         const mxl_array* value);

/* These three know the arrays of MXNet's files, without the count before them or the names after
 * them. If the system fails, the message is "errno NUMBER: TEXT". */
mxl_status mxl_arrays_encoded_bytes(const mxl_array* const* arrays, int count, int64_t* bytes);
/* Writes at the descriptor's position. */
mxl_status mxl_arrays_write(const mxl_array* const* arrays, int count, int descriptor);
/* Reads from `data` or, if that is null, from a file; `bytes` is the size of either. Starts at
 * `offset`, and moves that past the arrays. */
mxl_status mxl_arrays_read(const void* data, int descriptor, int64_t bytes, int64_t* offset,
                           mxl_array** results, int count);

/* Reads rows of `columns` numbers from text, skipping blank rows and those before `first_line`,
 * which counts from 1. A space as the separator stands for any run of blanks. `dtype` is float32,
 * float64 or int64, and `values` has room for bytes / 2 + 1 of them. */
mxl_status mxl_table_parse(const char* text, int64_t bytes, int64_t first_line, int separator,
                           int64_t columns, int dtype, void* values, int64_t* count);

/* ---- DLPack ---- */

enum {
  MXL_DLPACK_VERSIONED = 1, /* the tensor is a DLManagedTensorVersioned, not a DLManagedTensor */
  MXL_DLPACK_COPY = 2,      /* never share memory */
  MXL_DLPACK_SHARE = 4      /* fail rather than copy */
};

/* The tensor keeps the memory alive until its deleter is called, on any thread. */
mxl_status mxl_dlpack_export(const mxl_array* array, int flags, void** tensor);
/* Takes the tensor over, unless it fails. One that is strided, misaligned or read-only is copied.
 */
mxl_status mxl_dlpack_import(void* tensor, int flags, mxl_array** result);
/* The destructor for a Python capsule that holds an exported tensor. It needs the hooks, which are
 * PyCapsule_GetName and PyCapsule_GetPointer. */
void mxl_dlpack_free_capsule(void* capsule);
void mxl_dlpack_set_capsule_hooks(const char* (*get_name)(void*),
                                  void* (*get_pointer)(void*, const char*));

/* ---- The profiler ---- */

enum { MXL_PROFILE_CALLS = 1, MXL_PROFILE_MEMORY = 2 };

/* Says what to take down from now on, on every thread; 0 is nothing. */
void mxl_profiler_watch(int what);
/* Hands over what was taken down since the last time, as a JSON object of three lists.
 * "labels" has objects with a "kind", "name", "node" and "inputs". "calls" has five numbers for
 * each: its label, thread, depth of nesting, start and duration. "memory" has two for each change:
 * its time, and the bytes then held. Times are nanoseconds of CLOCK_MONOTONIC. */
mxl_status mxl_profiler_take(char** json);

/* ---- Operators ---- */

typedef enum { MXL_TEXT, MXL_INTEGER, MXL_REAL, MXL_INTEGERS } mxl_attr_kind;

/* Any value may be given as text, spelt as in Python: "(3, 3)", "True", "None", "relu". */
typedef struct {
  const char* key;
  int32_t kind;
  int32_t count; /* of `integers` */
  union {
    const char* text;
    int64_t integer;
    double real;
    const int64_t* integers;
  } value;
} mxl_attr;

/* A JSON list of every operator name, aliases included. */
mxl_status mxl_record_list(char** json);
mxl_status mxl_record_find(const char* name, const mxl_record** result);
/* A JSON object with the operator's name, description, inputs and attributes. */
mxl_status mxl_record_describe(const mxl_record* record, char** json);

/* An op is immutable, and may be invoked from several threads at once. */
mxl_status mxl_op_create(const mxl_record* record, int num_inputs, const mxl_attr* attrs,
                         int num_attrs, mxl_op** result);
/* The op takes the symbol's inputs in the order of MXL_INPUTS. */
mxl_status mxl_op_from_symbol(const mxl_symbol* symbol, mxl_op** result);
void mxl_op_free(mxl_op* op);
int mxl_op_num_outputs(const mxl_op* op);
/* Fills `outputs` with mxl_op_num_outputs(op) new arrays. */
mxl_status mxl_op_invoke(const mxl_op* op, const mxl_array* const* inputs, int num_inputs,
                         mxl_array** outputs, int num_outputs);
/* Writes into existing arrays, which may overlap the inputs. */
mxl_status mxl_op_invoke_into(const mxl_op* op, const mxl_array* const* inputs, int num_inputs,
                              mxl_array* const* outputs, int num_outputs);

/* ---- Autograd ---- */

typedef enum {
  MXL_RECORDING,
  MXL_TRAINING,
  MXL_READS_LIVE /* backward reads arrays as they are by then, not as forward saw them */
} mxl_mode;
typedef enum { MXL_GRAD_NULL, MXL_GRAD_WRITE, MXL_GRAD_ADD } mxl_grad_req;
enum { MXL_RETAIN_GRAPH = 1, MXL_CREATE_GRAPH = 2, MXL_TRAIN_MODE = 4 };

/* Modes are per thread. Setting one returns its previous value. */
int mxl_autograd_get_mode(mxl_mode mode);
int mxl_autograd_set_mode(mxl_mode mode, int value);
int mxl_autograd_is_tracked(const mxl_array* array);
/* Makes `array` a variable whose gradient goes to the storage of `grad`. */
mxl_status mxl_autograd_mark(mxl_array* array, const mxl_array* grad, mxl_grad_req request);
/* The result is null if `array` is not a variable. */
mxl_status mxl_autograd_get_grad(const mxl_array* array, mxl_array** result);
/* Tells whether backward has written the variable's gradient, then sets that flag to `value`
 * unless it is negative. */
mxl_status mxl_autograd_fresh(const mxl_array* array, int value, int* previous);
/* Clears that flag on each array. `stale` gets the positions of those on which it was not set. */
mxl_status mxl_autograd_take_fresh(const mxl_array* const* arrays, int count, int* stale,
                                   int* num_stale);
/* Writes the gradients of all variables that `heads` depend on. `head_grads`, or any of its items,
 * may be null, which stands for ones. */
mxl_status mxl_autograd_backward(const mxl_array* const* heads, const mxl_array* const* head_grads,
                                 int num_heads, int flags);
/* Gives a new array for each of `variables` instead. */
mxl_status mxl_autograd_grad(const mxl_array* const* heads, const mxl_array* const* head_grads,
                             int num_heads, int flags, const mxl_array* const* variables,
                             int num_variables, mxl_array** results);

/* ---- Symbols ---- */

typedef enum { MXL_INPUTS, MXL_ARGUMENTS, MXL_AUXILIARY, MXL_OUTPUTS } mxl_names;

mxl_status mxl_symbol_variable(const char* name, const mxl_attr* attrs, int num_attrs,
                               mxl_symbol** result);
/* Applies an operator. An input whose key is null, or all if `keys` is, goes by position. Inputs
 * left out become variables called NAME_INPUT. Attributes called __x__ are only stored. */
mxl_status mxl_symbol_compose(const mxl_record* record, const char* name, const mxl_attr* attrs,
                              int num_attrs, const mxl_symbol* const* inputs,
                              const char* const* keys, int num_inputs, mxl_symbol** result);
/* The recorded computation that gave `array`. */
mxl_status mxl_symbol_from_tape(const mxl_array* array, mxl_symbol** result);
mxl_status mxl_symbol_group(const mxl_symbol* const* symbols, int count, mxl_symbol** result);
void mxl_symbol_free(mxl_symbol* symbol);
int mxl_symbol_num_outputs(const mxl_symbol* symbol);
/* The name of the node that makes all the outputs, else null. Valid while the symbol lives. */
const char* mxl_symbol_name(const mxl_symbol* symbol);
mxl_status mxl_symbol_output(const mxl_symbol* symbol, int index, mxl_symbol** result);
/* An output, even a hidden one, of the node that makes the symbol's first. */
mxl_status mxl_symbol_node_output(const mxl_symbol* symbol, int index, mxl_symbol** result);
/* The inputs of the nodes that make the outputs; null if those are all variables. */
mxl_status mxl_symbol_children(const mxl_symbol* symbol, mxl_symbol** result);
/* Every variable and every visible output of every node. */
mxl_status mxl_symbol_internals(const mxl_symbol* symbol, mxl_symbol** result);
/* Points this handle at a copy of its graph, with `inputs` in the place of MXL_INPUTS. An input
 * that is null, or each if there are none, stays a variable. */
mxl_status mxl_symbol_substitute(mxl_symbol* symbol, const mxl_symbol* const* inputs,
                                 int num_inputs);
/* Copies out the operators that were applied after `mark` was made. `captured` has an output for
 * each of the subgraph's MXL_INPUTS, and is null if there are none. */
mxl_status mxl_symbol_cut(const mxl_symbol* symbol, const mxl_symbol* mark, mxl_symbol** subgraph,
                          mxl_symbol** captured);
/* Applies "_foreach", "_while_loop" or "_cond", with the attributes of MXNet's graph files. */
mxl_status mxl_symbol_control_flow(const char* kind, const char* name, const mxl_attr* attrs,
                                   int num_attrs, const mxl_symbol* const* subgraphs,
                                   int num_subgraphs, const mxl_symbol* const* inputs,
                                   int num_inputs, mxl_symbol** result);
/* Changes the one node that makes the outputs, in every graph that has it. "name" renames it. */
mxl_status mxl_symbol_set_attrs(const mxl_symbol* symbol, const mxl_attr* attrs, int num_attrs);
/* That node's "op", "name" and "attrs" as a JSON object, or JSON's null if there are several. */
mxl_status mxl_symbol_head(const mxl_symbol* symbol, char** json);
/* A JSON list of names. */
mxl_status mxl_symbol_list(const mxl_symbol* symbol, mxl_names which, char** json);
/* A JSON object with "nodes" and "heads", laid out as in MXNet's graph files. */
mxl_status mxl_symbol_describe(const mxl_symbol* symbol, char** json);
/* Completes, as far as they follow from each other, the types of MXL_INPUTS and of the outputs. */
mxl_status mxl_symbol_infer(const mxl_symbol* symbol, mxl_type* inputs, int num_inputs,
                            mxl_type* outputs, int num_outputs);

/* ---- Operators and gradients in the front end's language ---- */

/* `call` returns non-zero to fail with MXL_CALLBACK_ERROR; what `items` points at depends on the
 * use. A function that is given a callback owns its payload from then on, even if it fails. Both
 * functions can be reached on any thread, also between the lock hooks, and so take the front end's
 * lock themselves. Array handles that they get are only lent. */
typedef struct {
  int (*call)(void* payload, void* items, int count);
  void (*destroy)(void* payload); /* may be null */
  void* payload;
} mxl_callback;

typedef struct {
  const char* attrs; /* a JSON object of texts */
  mxl_op* result;    /* set by the callback; the library takes it over */
} mxl_op_request;

/* Adds a kind of operator. `create` gets one mxl_op_request. */
mxl_status mxl_record_define(const char* name, const char* doc, const mxl_callback* create);
/* `names` are those of the inputs, the states and the outputs. In the same order, `infer` gets an
 * mxl_type for each, to complete as far as it can, and `compute` an array handle, with zeros in the
 * outputs. The op is only differentiable if `compute` calls mxl_autograd_record. */
mxl_status mxl_op_from_callbacks(const char* name, const char* const* names, int num_inputs,
                                 int num_states, int num_outputs, const mxl_callback* infer,
                                 const mxl_callback* compute, mxl_op** result);
/* If recording is on and an input is tracked, tracks `outputs` as a function of `inputs`.
 * `backward` gets array handles: for each input, zeros to write its gradient over, or null if that
 * is not needed; the gradient of each output; and the values that each of `kept` has now. */
mxl_status mxl_autograd_record(const char* name, const mxl_array* const* inputs, int num_inputs,
                               mxl_array* const* outputs, int num_outputs,
                               const mxl_array* const* kept, int num_kept,
                               const mxl_callback* backward);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif /* MXLITE_C_API_H_ */
