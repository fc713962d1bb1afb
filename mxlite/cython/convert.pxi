# Argument conversion that both modules include.
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t
from libc.string cimport strcmp, strlen

from mxlite.cython.c_api cimport *

from mxlite import _arguments, _library

cdef enum:
    ON_STACK = 32  # lists longer than this go to the heap


cdef inline int check(int status) except -1:
    if status:
        _library.raise_error(status)
    return 0


cdef inline object heap_for(Py_ssize_t count, size_t item_size):
    """Memory for a list that is too long for the stack, else None."""
    return bytearray(count * item_size) if count > ON_STACK else None


cdef inline void* either(void* stack, heap) noexcept:
    return stack if heap is None else <void*>PyByteArray_AS_STRING(heap)


cdef inline bint read_int(value, int64_t* result) noexcept:
    """False unless this is a plain int that fits, and could not be taken for an open end."""
    cdef int overflow = 0
    if type(value) is not int:
        return False
    result[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow and result[0] != MXL_OPEN_END


cdef inline bint read_ints(values, int64_t* result, Py_ssize_t capacity) noexcept:
    if type(values) is not tuple or len(<tuple>values) > capacity:
        return False
    for value in <tuple>values:
        if not read_int(value, result):
            return False
        result += 1
    return True


cdef const char* c_text(text) except NULL:
    """Valid for as long as the string lives."""
    cdef Py_ssize_t size
    cdef const char* result = PyUnicode_AsUTF8AndSize(text, &size)
    if strlen(result) != <size_t>size:
        _arguments.c_text(text)  # raises
    return result


cdef object read_text(value, mxl_attr* attr):
    """Returns the object that holds the text."""
    if type(value) is not str:
        value = "True" if value is True else "False" if value is False else (
            _arguments.attribute_text(value))
    attr.kind = MXL_TEXT
    attr.text = c_text(value)
    return value


cdef inline object read_value(value, mxl_attr* attr):
    """As read_text, but numbers stay numbers; then it returns None."""
    if type(value) is float:
        attr.kind = MXL_REAL
        attr.real = <double>value
    elif read_int(value, &attr.integer):
        attr.kind = MXL_INTEGER
    else:
        return read_text(value, attr)


cdef list read_attrs(attrs):
    """The memory of an mxl_attr for each item, all as text, and then the objects that hold it."""
    memory = [bytearray(len(attrs) * sizeof(mxl_attr))]
    cdef mxl_attr* attr = <mxl_attr*>PyByteArray_AS_STRING(memory[0])
    for key, value in attrs.items():
        attr.key = c_text(key)
        memory.append(read_text(value, attr))
        attr += 1
    return memory
