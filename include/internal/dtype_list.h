/* The list of dtypes, in the order of their numbers. Every table of dtypes is an expansion of this file,
 * which therefore has no include guard. Define XG_DTYPE before including it; the file undefines it.
 *
 *   XG_DTYPE(NUMBER, name, kind, width in bytes, the dtype that arithmetic is done in, DLPack's type code)
 *
 * The build reads this file too, and expects one dtype on each line.
 */

XG_DTYPE(BOOL, bool, BOOL, 1, INT64, DL_BOOL)
XG_DTYPE(INT8, int8, SIGNED, 1, INT64, DL_INT)
XG_DTYPE(UINT8, uint8, UNSIGNED, 1, INT64, DL_UINT)
XG_DTYPE(INT16, int16, SIGNED, 2, INT64, DL_INT)
XG_DTYPE(INT32, int32, SIGNED, 4, INT64, DL_INT)
XG_DTYPE(INT64, int64, SIGNED, 8, INT64, DL_INT)
XG_DTYPE(FLOAT16, float16, FLOAT, 2, FLOAT32, DL_FLOAT)
XG_DTYPE(BFLOAT16, bfloat16, FLOAT, 2, FLOAT32, DL_BFLOAT)
XG_DTYPE(FLOAT32, float32, FLOAT, 4, FLOAT32, DL_FLOAT)
XG_DTYPE(FLOAT64, float64, FLOAT, 8, FLOAT64, DL_FLOAT)
XG_DTYPE(COMPLEX64, complex64, COMPLEX, 8, FLOAT32, DL_COMPLEX)
XG_DTYPE(COMPLEX128, complex128, COMPLEX, 16, FLOAT64, DL_COMPLEX)

#undef XG_DTYPE
