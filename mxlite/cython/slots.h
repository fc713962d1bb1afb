/* A class statement gives its class generic slots, which look methods up by name, and a place in
 * the cycle collector. These put back the direct ones, for the two classes that every call uses. */
#include <Python.h>

/* Heap types own a reference to their type. */
static void free_array(PyObject* array) {
  PyTypeObject* type = Py_TYPE(array);
  PyTypeObject* base = type;
  while (base->tp_flags & Py_TPFLAGS_HEAPTYPE) base = base->tp_base;
  base->tp_dealloc(array);
  Py_DECREF(type);
}

/* The class must have empty __slots__, so that its instances hold no references, and none yet. */
static void streamline_array_class(PyTypeObject* type) {
  PyNumberMethods *own = type->tp_as_number, *base = type->tp_base->tp_as_number;
  own->nb_add = base->nb_add;
  own->nb_subtract = base->nb_subtract;
  own->nb_multiply = base->nb_multiply;
  own->nb_true_divide = base->nb_true_divide;
  own->nb_remainder = base->nb_remainder;
  own->nb_power = base->nb_power;
  type->tp_as_mapping->mp_subscript = type->tp_base->tp_as_mapping->mp_subscript;
  type->tp_flags &= ~Py_TPFLAGS_HAVE_GC;
  type->tp_dealloc = free_array;
  type->tp_free = PyObject_Free;
}

/* Calls then come without a tuple or a dict, and as a method without a bound object. */
static void use_vectorcall(PyObject* function, void** slot, void* call) {
  PyTypeObject* type = Py_TYPE(function);
  *slot = call;
  type->tp_vectorcall_offset = (char*)slot - (char*)function;
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
}
