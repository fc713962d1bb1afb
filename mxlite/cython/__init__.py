"""The compiled front end. It exports the same names as mxlite._ctypes, which documents them."""
