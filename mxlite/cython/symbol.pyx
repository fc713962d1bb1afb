# cython: language_level=3, auto_pickle=False
"""Symbol handles, compiled."""
include "convert.pxi"

cdef object symbol_class = None


cdef class SymbolBase:
    cdef mxl_symbol* symbol

    def __dealloc__(self):
        mxl_symbol_free(self.symbol)

    @property
    def handle(self):
        return <size_t>self.symbol

    def _swap(self, SymbolBase other not None):
        self.symbol, other.symbol = other.symbol, self.symbol


def set_symbol_class(cls):
    global symbol_class
    symbol_class = cls


cpdef wrap(size_t handle):
    cdef SymbolBase result = SymbolBase.__new__(symbol_class)
    result.symbol = <mxl_symbol*>handle
    return result


def compose(size_t record, name, attrs, inputs):
    cdef Py_ssize_t i, count = len(inputs)
    pointers = bytearray(2 * count * sizeof(void*))
    cdef const mxl_symbol** symbols = <const mxl_symbol**>PyByteArray_AS_STRING(pointers)
    cdef const char** keys = <const char**>(symbols + count)
    cdef mxl_symbol* result
    for i, (key, x) in enumerate(inputs):
        if not isinstance(x, SymbolBase):
            _arguments.refuse(key or "an input", "a Symbol", x)
        symbols[i] = (<SymbolBase>x).symbol
        if key is not None:
            keys[i] = c_text(key)
    memory = read_attrs(attrs)
    cdef mxl_attr* attr = <mxl_attr*>PyByteArray_AS_STRING(memory[0])
    check(mxl_symbol_compose(<mxl_record*>record, c_text(name), attr, len(attrs), symbols, keys,
                             count, &result))
    return wrap(<size_t>result)
