"""The loops that touch every object, compiled by numba.

numba checks no index, so a kernel checks whatever it takes from the file. Kernels allocate nothing: callers
pass in every array. Ids are signed 64-bit integers, since numba makes floats of mixed signs.
"""
