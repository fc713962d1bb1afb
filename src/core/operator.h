// The operator record: names, attributes, inference, kernel, gradient and description in one
// struct. docs/architecture.md has an example.
#pragma once

#include "core/array.h"

namespace mxl {

class Backward;
class Setup;
struct DTypes;
struct Shapes;

// The dtypes that run() and gradient() are written for. Dispatch converts the others on the way in
// and out, so float16 is always computed in float32.
enum class Computes : uint8_t {
  floats_only,  // float32 and float64; integer data is refused
  floats,       // the same, but integers go through float64
  numbers,      // float32, float64 and int64; narrower integers go through int64
  any,          // every dtype, as it is
};

// What gradient() reads, and so what the tape keeps.
enum class Keeps : uint8_t {
  nothing,
  inputs,
  outputs,
  inputs_and_later_outputs,  // all but the first output
  everything,
};

enum class Role : uint8_t {
  data,   // has the operator's dtype, and a gradient
  index,  // positions, labels or lengths: any dtype, never converted, zero gradient
  state,  // written by the operator; an auxiliary state in a graph; zero gradient
};

// Set in configure().
struct Traits {
  Computes computes = Computes::floats_only;
  Keeps keeps = Keeps::inputs;
  // The gradient is zero everywhere, and gradient() is never called.
  bool zero_gradient = false;
  // gradient() is called even if no gradient reaches the outputs, as a loss layer needs.
  bool ignores_head = false;
  // infer_shapes() also copes with inputs that are partly or wholly unknown.
  bool partial_shapes = false;
  // run() cannot fail once it has begun to write, and an output may be exactly an input.
  bool in_place = false;
  // Each output element comes from the input elements at its position, broadcast as in NumPy, so
  // that the order of the axes makes no difference.
  bool elementwise = false;
  // The operator has run_flat().
  bool flat = false;
  // compute() only calls other operators, and the tape records those instead.
  bool composite = false;
  // compute() finds the outputs' types, so inference serves graphs alone and may leave some open.
  bool dynamic = false;
  // Equal inputs can give different outputs, or the call has effects: it is never folded or merged.
  bool impure = false;
};

class Operator : public RefCounted {
 public:
  // Declares the inputs, attributes and outputs, in the order of the Python signature, and sets the
  // traits. It is also run to describe the operator, so it must be repeatable.
  virtual void configure(Setup& setup) = 0;

  // Checks the inputs and gives the outputs. By default everything has one shape.
  virtual void infer_shapes(Shapes& shapes) const;
  // By default everything but the index inputs has one dtype.
  virtual void infer_dtypes(DTypes& dtypes) const;

  // The kernel: fills outputs that have been allocated. It is not called if they are all empty.
  virtual void run(const Inputs& in, const Arrays& out) const;
  // Replaces the blank arrays in `out` with the results. By default it allocates them and calls
  // run(). Views and compositions override this instead.
  virtual void compute(const Inputs& in, Arrays& out) const;

  // A short cut for small float32 inputs of one shape, which needs no inference: the only output
  // has that shape too. With one input, `b` is `a`.
  virtual void run_flat(const float* a, const float* b, float* out, int64_t size) const;

  // Gives the gradients of the inputs. See backward.h.
  virtual void gradient(Backward& backward) const;

  // Where the outputs go; by default, where the first input is.
  virtual Device device(const Inputs& in) const;

  int num_inputs() const { return roles.size(); }

  // The rest is filled in by Setup.
  std::string_view name;
  Traits traits;
  SmallVector<Role, 8> roles;
  int num_outputs = 0;
  int num_visible = 0;  // the outputs after these serve only the gradient
};

using Op = Ref<const Operator>;

// The dtype in which an operator with this trait works on data of `dtype`.
DType working_dtype(Computes computes, DType dtype);

}  // namespace mxl
