/* The list of ops, in the order of their numbers. Every table of ops is an expansion of this file, which
 * therefore has no include guard. Define the macros that the expansion uses; the file undefines them.
 *
 *   XG_OP(NUMBER, name, dtypes, ...)  the op XG_OP_<NUMBER>, whose function is xg_<name>
 *
 * The remaining arguments are those of the function after its context, in order:
 *
 *   IN(index, name, traits)           an input in the call's dtype
 *   OUT(index, name, traits)          an output in the call's dtype
 *   MASK(index, name)                 an input of bools
 *   COUNT(index, name)                an optional output of one int64
 *   ATTRIBUTE(name)                   the field of xg_attributes with that name
 *
 * `index` counts the tensors alone. signatures.h explains the traits.
 */

/* clang-format off */
XG_OP(COPY, copy, XG_EVERY_DTYPE,
      IN(0, source, XG_IN_PLACE | XG_CONVERTED), OUT(1, target, XG_IN_PLACE))
XG_OP(MASKED_FILL, masked_fill, XG_EVERY_DTYPE,
      IN(0, x, XG_IN_PLACE), MASK(1, mask), IN(2, value, XG_BY_VALUE), OUT(3, out, XG_IN_PLACE))
XG_OP(MASKED_FILL_GRAD, masked_fill_grad, XG_EVERY_DTYPE,
      MASK(0, mask), IN(1, out_grad, XG_IN_PLACE), OUT(2, x_grad, XG_GRADIENT | XG_OPTIONAL | XG_IN_PLACE),
      OUT(3, value_grad, XG_GRADIENT | XG_OPTIONAL))
XG_OP(MASKED_SELECT, masked_select, XG_EVERY_DTYPE,
      IN(0, x, 0), MASK(1, mask), OUT(2, out, XG_OPTIONAL), COUNT(3, count))
XG_OP(MASKED_SELECT_GRAD, masked_select_grad, XG_EVERY_DTYPE,
      MASK(0, mask), IN(1, out_grad, 0), OUT(2, x_grad, XG_GRADIENT | XG_OPTIONAL), COUNT(3, count))
XG_OP(SOFTMAX, softmax, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), ATTRIBUTE(axis), OUT(1, out, XG_IN_PLACE))
XG_OP(SOFTMAX_GRAD, softmax_grad, XG_FLOAT_DTYPES,
      IN(0, out, 0), IN(1, out_grad, XG_IN_PLACE), ATTRIBUTE(axis), OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(LOGCUMSUMEXP, logcumsumexp, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), ATTRIBUTE(axis), ATTRIBUTE(flags), OUT(1, out, XG_IN_PLACE))
XG_OP(LOGCUMSUMEXP_GRAD, logcumsumexp_grad, XG_FLOAT_DTYPES,
      IN(0, x, 0), IN(1, out_grad, XG_IN_PLACE), ATTRIBUTE(axis), ATTRIBUTE(flags),
      OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(P_NORM, p_norm, XG_FLOAT_DTYPES,
      IN(0, x, 0), ATTRIBUTE(p), ATTRIBUTE(axis), OUT(1, out, 0))
XG_OP(P_NORM_GRAD, p_norm_grad, XG_FLOAT_DTYPES,
      IN(0, x, 0), IN(1, out, XG_OPTIONAL), IN(2, out_grad, 0), ATTRIBUTE(p), ATTRIBUTE(axis),
      OUT(3, x_grad, XG_GRADIENT))
XG_OP(LOG_SOFTMAX, log_softmax, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), ATTRIBUTE(axis), OUT(1, out, XG_IN_PLACE))
XG_OP(LOG_SOFTMAX_GRAD, log_softmax_grad, XG_FLOAT_DTYPES,
      IN(0, out, 0), IN(1, out_grad, XG_IN_PLACE), ATTRIBUTE(axis), OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
/* clang-format on */

#undef XG_OP
#undef IN
#undef OUT
#undef MASK
#undef COUNT
#undef ATTRIBUTE
