# cython: language_level=3, auto_pickle=False, boundscheck=False, wraparound=False
# cython: c_api_binop_methods=True, binding=False
"""Arrays and operator calls, compiled."""
cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memcpy

include "convert.pxi"

import numpy as np

cnp.import_array()


cdef extern from *:
    object allocate "PyType_GenericAlloc"(PyTypeObject*, Py_ssize_t)
    object PyMethod_New(object, object)
    object PyVectorcall_Call(object, object, object)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    PyObject** items "PySequence_Fast_ITEMS"(object)

cdef extern from "slots.h":
    void streamline_array_class(PyTypeObject*)
    void use_vectorcall(object, void**, void*)


cdef tuple DTYPES = _arguments.DTYPES
cdef int[8] NUMPY_TYPES = [np.dtype(scalar).num for scalar in DTYPES]
cdef object array_class = None
cdef object MISSING = object()


def set_array_class(cls):
    global array_class
    array_class = cls
    streamline_array_class(<PyTypeObject*>cls)


cdef inline bint is_array(x) noexcept:
    return type(x) is array_class or isinstance(x, NDArrayBase)


cdef inline object own(mxl_array* handle):
    array = allocate(<PyTypeObject*>array_class, 0)
    (<NDArrayBase>array).array = handle
    return array


def get_mode(int mode):
    return mxl_autograd_get_mode(mode)


def set_mode(int mode, bint value):
    return mxl_autograd_set_mode(mode, value)


def wrap(size_t handle):
    return own(<mxl_array*>handle)


cdef object create(const void* data, const int64_t* shape, int rank, int dtype, int device_type,
                   int device_id):
    cdef mxl_array* result
    check(mxl_array_create(data, shape, rank, dtype, device_type, device_id, &result))
    return own(result)


cdef int64_t ONE = 1


def from_numpy(source, int device_type=1, int device_id=0):
    if not (cnp.PyArray_CheckExact(source) and cnp.PyArray_ISCARRAY_RO(source)
            and cnp.PyArray_NDIM(source) > 0):
        source = np.ascontiguousarray(source)
    cdef cnp.ndarray array = source
    cdef bint is_float = cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32 and cnp.PyArray_ISNOTSWAPPED(array)
    return create(cnp.PyArray_DATA(array), <int64_t*>cnp.PyArray_DIMS(array), cnp.PyArray_NDIM(array),
                  MXL_FLOAT32 if is_float else _arguments.dtype_code(array.dtype),
                  device_type, device_id)


# ---- Calls ----

cdef inline int read_handles(PyObject** arrays, int count, mxl_array** handles, what) except -1:
    for i in range(count):
        if not is_array(<object>arrays[i]):
            _arguments.refuse(what, "an NDArray", <object>arrays[i])
        handles[i] = (<NDArrayBase>arrays[i]).array
    return 0


cdef inline object run_handles(const mxl_op* op, mxl_array** inputs, int num_inputs, out):
    cdef mxl_array* result
    if out is not None or mxl_op_num_outputs(op) != 1:
        return run_in_general(op, <const mxl_array**>inputs, num_inputs, out)
    check(mxl_op_invoke(op, <const mxl_array**>inputs, num_inputs, &result, 1))
    return own(result)


cdef object run_in_general(const mxl_op* op, const mxl_array** inputs, int num_inputs, out):
    cdef mxl_array* stack[ON_STACK]
    cdef tuple targets = None
    if out is not None:
        targets = tuple(out) if isinstance(out, (list, tuple)) else (out,)
    cdef int count = mxl_op_num_outputs(op) if out is None else len(targets)
    heap = heap_for(count, sizeof(void*))
    cdef mxl_array** outputs = <mxl_array**>either(stack, heap)
    if out is None:
        check(mxl_op_invoke(op, inputs, num_inputs, outputs, count))
        return [own(outputs[i]) for i in range(count)]
    read_handles(items(targets), count, outputs, "out")
    check(mxl_op_invoke_into(op, inputs, num_inputs, outputs, count))
    return out


cdef inline object run(const mxl_op* op, PyObject** inputs, int count, out):
    cdef mxl_array* stack[ON_STACK]
    heap = heap_for(count, sizeof(void*))
    cdef mxl_array** handles = <mxl_array**>either(stack, heap)
    read_handles(inputs, count, handles, "an input")
    return run_handles(op, handles, count, out)


cdef object call(FunctionBase function, PyObject** args, size_t flagged_count, PyObject* keywords):
    """The vectorcall of an operator function: keywords' values follow the positional arguments."""
    cdef int i, num_inputs = PyVectorcall_NARGS(flagged_count), count = 0, used = 0
    cdef tuple keys = <tuple>keywords if keywords else ()
    cdef mxl_attr attrs[ON_STACK]
    cdef int64_t integers[4 * ON_STACK]
    cdef object out = None, texts = None
    if len(keys) > ON_STACK:
        return call_after_binding(function, args, num_inputs, keys)
    for i in range(num_inputs):
        if not is_array(<object>args[i]):
            return call_after_binding(function, args, num_inputs, keys)
    for i in range(len(keys)):
        key, value = keys[i], <object>args[num_inputs + i]
        attrs[count].key = c_text(key)
        if strcmp(attrs[count].key, "out") == 0:
            out = value
        elif strcmp(attrs[count].key, "name") == 0:
            pass
        elif read_ints(value, integers + used, 4 * ON_STACK - used):
            attrs[count].kind = MXL_INTEGERS
            attrs[count].integers = integers + used
            attrs[count].count = len(<tuple>value)
            used += len(<tuple>value)
            count += 1
        elif value is None or (type(value) is not int and is_array(value)):
            return call_after_binding(function, args, num_inputs, keys)
        else:
            text = read_value(value, attrs + count)
            if text is not None and text is not value:
                texts = (texts, text)  # keeps them alive
            count += 1
    return create_and_run(function.record, attrs, count, args, num_inputs, out)


cdef object call_after_binding(FunctionBase function, PyObject** args, int count, tuple keys):
    cdef dict attrs = {key: <object>args[count + <int>i] for i, key in enumerate(keys)}
    attrs.pop("name", None)
    out = attrs.pop("out", None)
    inputs, attrs = function._bind(tuple([<object>args[i] for i in range(count)]), attrs)
    memory = read_attrs(attrs)
    return create_and_run(function.record, <mxl_attr*>PyByteArray_AS_STRING(memory[0]), len(attrs),
                          items(inputs), len(inputs), out)


cdef inline object create_and_run(const mxl_record* record, const mxl_attr* attrs, int num_attrs,
                                  PyObject** inputs, int num_inputs, out):
    cdef mxl_op* op
    check(mxl_op_create(record, num_inputs, attrs, num_attrs, &op))
    try:
        return run(op, inputs, num_inputs, out)
    finally:
        mxl_op_free(op)


cdef class CachedOpBase:
    cdef mxl_op* op

    def _adopt(self, size_t handle):
        if self.op:
            mxl_op_free(<mxl_op*>handle)
            _arguments.refuse("a CachedOp", "initialised once", self)
        self.op = <mxl_op*>handle

    def __dealloc__(self):
        mxl_op_free(self.op)

    @property
    def handle(self):
        return <size_t>self.op

    def __call__(self, *args, out=None):
        return run(self.op, items(args), len(args), out)


def invoke(op, args, out=None, name=None):
    """Run a CachedOp on a list of arrays.

    Returns an array, a list of them if there are several outputs, or `out`. The name is accepted
    so that the same code can build symbols.
    """
    if not isinstance(op, CachedOpBase):
        _arguments.refuse("op", "a CachedOp", op)
    if not isinstance(args, (list, tuple)):
        _arguments.refuse("args", "a list of NDArrays", args)
    # Other threads may change the list during the call, so the arrays need references from here.
    if len(args) > 2:
        args = tuple(args)
    elif len(args) > 0:
        first, last = <object>items(args)[0], <object>items(args)[len(args) - 1]
    return run((<CachedOpBase>op).op, items(args), len(args), out)


cdef class FunctionBase:
    cdef const mxl_record* record
    cdef void* vectorcall

    def __cinit__(self):
        use_vectorcall(self, &self.vectorcall, <void*>call)

    def __init__(self, size_t record):
        self.record = <mxl_record*>record

    def __get__(self, instance, owner):
        return self if instance is None else PyMethod_New(self, instance)

    def __call__(self, /, *args, **kwargs):
        return PyVectorcall_Call(self, args, kwargs)


# ---- Arithmetic ----

cdef const mxl_record* find(name) except NULL:
    cdef const mxl_record* record
    check(mxl_record_find(c_text(name), &record))
    return record


cdef mxl_op* create_op(name, int num_inputs) except NULL:
    cdef mxl_op* op
    check(mxl_op_create(find(name), num_inputs, NULL, 0, &op))
    return op


@cython.final
cdef class Arithmetic:
    cdef mxl_op* of_arrays
    cdef const mxl_record* with_scalar[2]

    def __init__(self, name):
        arrays, scalar, reflected = _arguments.ARITHMETIC[name]
        self.of_arrays = create_op(arrays, 2)
        self.with_scalar[0] = find(scalar)
        self.with_scalar[1] = find(reflected)

    cdef object either(self, a, b):
        if is_array(a):
            return self.apply(<NDArrayBase>a, b)
        return self.apply(<NDArrayBase>b, a, True)

    cdef object apply(self, NDArrayBase x, other, bint reflected=False, out=None):
        cdef mxl_array* inputs[2]
        if is_array(other):
            inputs[reflected] = x.array
            inputs[1 - reflected] = (<NDArrayBase>other).array
            return run_handles(self.of_arrays, inputs, 2, out)
        if type(other) is not float and type(other) is not int and not _arguments.is_scalar(other):
            return NotImplemented
        cdef mxl_attr scalar
        cdef mxl_op* op
        scalar.key = "scalar"
        text = read_value(other, &scalar)
        check(mxl_op_create(self.with_scalar[reflected], 1, &scalar, 1, &op))
        try:
            return run_handles(op, &x.array, 1, out)
        finally:
            mxl_op_free(op)


cdef Arithmetic ADD, SUB, MUL, DIV, MOD, POW
ADD, SUB, MUL, DIV, MOD, POW = map(Arithmetic, ["add", "sub", "mul", "truediv", "mod", "pow"])
cdef tuple COMPARISONS = tuple(map(Arithmetic, ["lt", "le", "eq", "ne", "gt", "ge"]))  # as Py_LT...
cdef mxl_op* NEGATIVE = create_op("negative", 1)


# ---- Indexing ----

cdef inline bint read_bound(value, int64_t* result) noexcept:
    result[0] = MXL_OPEN_END
    return value is None or read_int(value, result)


cdef inline bint read_item(item, mxl_index* result) noexcept:
    if type(item) is not slice:
        result.kind = MXL_AT
        return read_int(item, &result.start)
    result.kind = MXL_RANGE
    return (read_bound((<slice>item).start, &result.start)
            and read_bound((<slice>item).stop, &result.stop)
            and read_bound((<slice>item).step, &result.step))


cdef enum:
    ADVANCED = -2
    MOST_ITEMS = 64  # in an index or a list of reshape codes; as in _arguments


cdef int read_index(key, mxl_index* index) except -1:
    """The number of items, or ADVANCED."""
    cdef int i
    if type(key) is not tuple:
        if read_item(key, index):
            return 1
    elif len(<tuple>key) <= MOST_ITEMS:
        for i in range(len(<tuple>key)):
            if not read_item((<tuple>key)[i], index + i):
                break
        else:
            return len(<tuple>key)
    cdef bytes packed = _arguments.basic_index(key)
    if packed is None:
        return ADVANCED
    memcpy(index, <char*>packed, len(packed))
    return len(packed) // sizeof(mxl_index)


cdef int copy_ints(values, int64_t* result) except -1:
    for i, value in enumerate(values):
        result[i] = value
    return 0


cdef class NDArrayBase:
    cdef mxl_array* array

    def __dealloc__(self):
        mxl_array_free(self.array)

    @property
    def handle(self):
        return <size_t>self.array

    def _adopt(self, NDArrayBase source not None):
        """Move the handle of `source` into this array, which has none yet."""
        if self.array:
            _arguments.refuse("an NDArray", "initialised once", self)
        self.array, source.array = source.array, NULL

    @property
    def shape(self):
        cdef mxl_array_info info = inspect(self)
        result = PyTuple_New(info.rank)
        for i in range(info.rank):
            extent = <object>info.shape[i]
            Py_INCREF(extent)
            PyTuple_SET_ITEM(result, i, extent)
        return result

    @property
    def ndim(self):
        return inspect(self).rank

    @property
    def size(self):
        return inspect(self).size

    @property
    def dtype(self):
        return DTYPES[inspect(self).dtype]

    @property
    def _device(self):
        cdef mxl_array_info info = inspect(self)
        return info.device_type, info.device_id

    def asnumpy(self):
        """A NumPy array with a copy of the elements."""
        cdef mxl_array_info info = inspect(self)
        cdef cnp.ndarray result = cnp.PyArray_SimpleNew(info.rank, <cnp.npy_intp*>info.shape,
                                                        NUMPY_TYPES[info.dtype])
        check(mxl_array_read(self.array, cnp.PyArray_DATA(result),
                             info.size * cnp.PyArray_ITEMSIZE(result)))
        return result

    def reshape(self, first=MISSING, /, *more, shape=None, reverse=False):
        """A view with another shape of the same size. See nd.Reshape for codes and `reverse`."""
        cdef int64_t codes[MOST_ITEMS]
        cdef mxl_array* result
        given = (first,) + more if more else first
        if shape is not None or not read_ints(given, codes, MOST_ITEMS):
            positional = () if first is MISSING else (first, *more)
            given, reverse = _arguments.reshape_arguments(*positional, shape=shape, reverse=reverse)
            copy_ints(given, codes)
        check(mxl_array_reshape(self.array, codes, len(<tuple>given), <bint>reverse, &result))
        return own(result)

    def __getitem__(self, key):
        cdef mxl_index index[MOST_ITEMS]
        cdef mxl_array* result
        cdef int count = read_index(key, index)
        if count == ADVANCED:
            return self._get_advanced(key)
        check(mxl_array_get(self.array, index, count, &result))
        return own(result)

    def __setitem__(self, key, value):
        cdef mxl_index index[MOST_ITEMS]
        cdef int count = read_index(key, index)
        cdef double real
        cdef int64_t whole
        if count == ADVANCED:
            self._set_advanced(key, value)
            return
        if type(value) is float:
            real = value
            value = create(&real, &ONE, 1, MXL_FLOAT64, MXL_CPU, 0)
        elif read_int(value, &whole):
            value = create(&whole, &ONE, 1, MXL_INT64, MXL_CPU, 0)
        elif not is_array(value):
            value = from_numpy(_arguments.assigned_values(value, self.dtype))
        check(mxl_array_set(self.array, index, count, (<NDArrayBase>value).array))

    def __neg__(self): return run_handles(NEGATIVE, &self.array, 1, None)
    # These serve both sides, as the C slots do; separate __radd__ methods would make Python look
    # every operator up by name for the subclass.
    def __add__(a, b): return ADD.either(a, b)
    def __sub__(a, b): return SUB.either(a, b)
    def __mul__(a, b): return MUL.either(a, b)
    def __truediv__(a, b): return DIV.either(a, b)
    def __mod__(a, b): return MOD.either(a, b)
    def __pow__(a, b, modulus): return POW.either(a, b) if modulus is None else NotImplemented
    def __iadd__(self, other): return ADD.apply(self, other, False, self)
    def __isub__(self, other): return SUB.apply(self, other, False, self)
    def __imul__(self, other): return MUL.apply(self, other, False, self)
    def __itruediv__(self, other): return DIV.apply(self, other, False, self)
    def __imod__(self, other): return MOD.apply(self, other, False, self)

    def __richcmp__(self, other, int comparison):
        return (<Arithmetic>COMPARISONS[comparison]).apply(self, other)

    def __hash__(self):
        return <size_t><PyObject*>self >> 4


cdef inline mxl_array_info inspect(NDArrayBase x) except *:
    cdef mxl_array_info info
    check(mxl_array_inspect(x.array, &info))
    return info
