from libc.stdint cimport int32_t, int64_t


cdef extern from "mxlite/c_api.h":
    ctypedef struct mxl_array
    ctypedef struct mxl_record
    ctypedef struct mxl_op
    ctypedef struct mxl_symbol

    enum:
        MXL_MAX_RANK
        MXL_FLOAT32, MXL_FLOAT64, MXL_INT64, MXL_CPU
        MXL_AT, MXL_RANGE
        MXL_TEXT, MXL_INTEGER, MXL_REAL, MXL_INTEGERS
    const int64_t MXL_OPEN_END

    ctypedef struct mxl_array_info:
        const void* data
        const int64_t* shape
        int64_t size
        int32_t rank, dtype, device_type, device_id

    ctypedef struct mxl_index:
        int64_t kind, start, stop, step

    ctypedef struct mxl_attr:
        const char* key
        int32_t kind, count
        const char* text "value.text"
        int64_t integer "value.integer"
        double real "value.real"
        const int64_t* integers "value.integers"

    int mxl_array_create(const void*, const int64_t*, int, int, int, int, mxl_array**)
    void mxl_array_free(mxl_array*)
    int mxl_array_inspect(const mxl_array*, mxl_array_info*)
    int mxl_array_read(const mxl_array*, void*, int64_t)
    int mxl_array_reshape(const mxl_array*, const int64_t*, int, int, mxl_array**)
    int mxl_array_get(const mxl_array*, const mxl_index*, int, mxl_array**)
    int mxl_array_set(mxl_array*, const mxl_index*, int, const mxl_array*)

    int mxl_record_find(const char*, const mxl_record**)
    int mxl_op_create(const mxl_record*, int, const mxl_attr*, int, mxl_op**)
    void mxl_op_free(mxl_op*)
    int mxl_op_num_outputs(const mxl_op*)
    int mxl_op_invoke(const mxl_op*, const mxl_array**, int, mxl_array**, int)
    int mxl_op_invoke_into(const mxl_op*, const mxl_array**, int, mxl_array**, int)

    int mxl_autograd_get_mode(int)
    int mxl_autograd_set_mode(int, int)

    int mxl_symbol_compose(const mxl_record*, const char*, const mxl_attr*, int,
                           const mxl_symbol**, const char**, int, mxl_symbol**)
    void mxl_symbol_free(mxl_symbol*)
