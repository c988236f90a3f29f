/* The list of ops, in the order of their numbers. Every table of ops is an expansion of this file, which
 * therefore has no include guard. Define the macros that the expansion uses; the file undefines them.
 *
 *   XG_OP(NUMBER, name, dtypes, ...)  the op XG_OP_<NUMBER>, whose function is xg_<name>
 *
 * The remaining arguments are those of the function after its context, in order:
 *
 *   IN(index, name, traits)           an input in the call's dtype
 *   OUT(index, name, traits)          an output in the call's dtype
 *   MASK(index, name, traits)         an input of bools
 *   COUNT(index, name)                an optional output of one int64
 *   ATTRIBUTE(name)                   the field of xg_attributes with that name
 *   OPTIONS(name)                     an xg_<name>, whose fields are in xg_attributes too
 *
 * `index` counts the tensors alone. signatures.h explains the traits.
 */

/* clang-format off */
XG_OP(COPY, copy, XG_EVERY_DTYPE,
      IN(0, source, XG_IN_PLACE | XG_CONVERTED), OUT(1, target, XG_IN_PLACE))
XG_OP(MASKED_FILL, masked_fill, XG_EVERY_DTYPE,
      IN(0, x, XG_IN_PLACE), MASK(1, mask, 0), IN(2, value, XG_BY_VALUE), OUT(3, out, XG_IN_PLACE))
XG_OP(MASKED_FILL_GRAD, masked_fill_grad, XG_EVERY_DTYPE,
      MASK(0, mask, 0), IN(1, out_grad, XG_IN_PLACE), OUT(2, x_grad, XG_GRADIENT | XG_OPTIONAL | XG_IN_PLACE),
      OUT(3, value_grad, XG_GRADIENT | XG_OPTIONAL | XG_WIDE))
XG_OP(MASKED_SELECT, masked_select, XG_EVERY_DTYPE,
      IN(0, x, 0), MASK(1, mask, 0), OUT(2, out, XG_OPTIONAL), COUNT(3, count))
XG_OP(MASKED_SELECT_GRAD, masked_select_grad, XG_EVERY_DTYPE,
      MASK(0, mask, 0), IN(1, out_grad, 0), OUT(2, x_grad, XG_GRADIENT | XG_OPTIONAL), COUNT(3, count))
XG_OP(SOFTMAX, softmax, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), ATTRIBUTE(axis), OUT(1, out, XG_IN_PLACE | XG_WIDE))
XG_OP(SOFTMAX_GRAD, softmax_grad, XG_FLOAT_DTYPES,
      IN(0, out, XG_WIDE), IN(1, out_grad, XG_IN_PLACE | XG_WIDE), ATTRIBUTE(axis),
      OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(LOGCUMSUMEXP, logcumsumexp, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), ATTRIBUTE(axis), ATTRIBUTE(flags), OUT(1, out, XG_IN_PLACE))
XG_OP(LOGCUMSUMEXP_GRAD, logcumsumexp_grad, XG_FLOAT_DTYPES,
      IN(0, x, 0), IN(1, out_grad, XG_IN_PLACE), ATTRIBUTE(axis), ATTRIBUTE(flags),
      OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(P_NORM, p_norm, XG_FLOAT_DTYPES,
      IN(0, x, 0), ATTRIBUTE(p), ATTRIBUTE(axis), OUT(1, out, XG_WIDE))
XG_OP(P_NORM_GRAD, p_norm_grad, XG_FLOAT_DTYPES,
      IN(0, x, 0), IN(1, out, XG_OPTIONAL | XG_WIDE), IN(2, out_grad, XG_WIDE), ATTRIBUTE(p), ATTRIBUTE(axis),
      OUT(3, x_grad, XG_GRADIENT))
XG_OP(LOG_SOFTMAX, log_softmax, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), ATTRIBUTE(axis), OUT(1, out, XG_IN_PLACE | XG_WIDE))
XG_OP(LOG_SOFTMAX_GRAD, log_softmax_grad, XG_FLOAT_DTYPES,
      IN(0, out, XG_WIDE), IN(1, out_grad, XG_IN_PLACE | XG_WIDE), ATTRIBUTE(axis),
      OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(MASKED_SOFTMAX, masked_softmax, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), MASK(1, mask, XG_OPTIONAL), ATTRIBUTE(scale), ATTRIBUTE(axis),
      OPTIONS(softmax_options), OUT(2, out, XG_IN_PLACE | XG_WIDE))
XG_OP(MASKED_SOFTMAX_GRAD, masked_softmax_grad, XG_FLOAT_DTYPES,
      IN(0, out, XG_WIDE), IN(1, out_grad, XG_IN_PLACE | XG_WIDE), ATTRIBUTE(scale), ATTRIBUTE(axis),
      OPTIONS(softmax_options), OUT(2, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(CROSS_ENTROPY, cross_entropy, XG_FLOAT_DTYPES,
      IN(0, x, 0), IN(1, labels, XG_LABELS), ATTRIBUTE(axis), OPTIONS(loss_options),
      OUT(2, loss, XG_WIDE_ALONE))
XG_OP(CROSS_ENTROPY_GRAD, cross_entropy_grad, XG_FLOAT_DTYPES,
      IN(0, x, XG_IN_PLACE), IN(1, labels, XG_LABELS), IN(2, loss_grad, XG_OPTIONAL | XG_WIDE_ALONE),
      ATTRIBUTE(axis), OPTIONS(loss_options), OUT(3, loss, XG_OPTIONAL | XG_WIDE_ALONE),
      OUT(4, x_grad, XG_GRADIENT | XG_IN_PLACE))
XG_OP(MASKED_SCATTER, masked_scatter, XG_EVERY_DTYPE,
      IN(0, x, XG_IN_PLACE), MASK(1, mask, 0), IN(2, source, 0), OUT(3, out, XG_IN_PLACE), COUNT(4, count))
XG_OP(MASKED_SCATTER_GRAD, masked_scatter_grad, XG_EVERY_DTYPE,
      MASK(0, mask, 0), IN(1, out_grad, XG_IN_PLACE), OUT(2, x_grad, XG_GRADIENT | XG_OPTIONAL | XG_IN_PLACE),
      OUT(3, source_grad, XG_GRADIENT | XG_OPTIONAL), COUNT(4, count))
XG_OP(TOTAL_NORM, total_norm, XG_FLOAT_DTYPES,
      ATTRIBUTE(count), IN(0, x, XG_LIST), ATTRIBUTE(p), OUT(1, out, XG_WIDE_ALONE))
XG_OP(CLIP_BY_NORM, clip_by_norm, XG_FLOAT_DTYPES,
      ATTRIBUTE(count), IN(0, x, XG_LIST | XG_IN_PLACE), IN(1, norm, XG_WIDE_ALONE), ATTRIBUTE(limit),
      OUT(2, out, XG_LIST | XG_IN_PLACE))
XG_OP(SCALE_ADD, scale_add, XG_FLOAT_DTYPES,
      ATTRIBUTE(a), IN(0, x, XG_IN_PLACE), ATTRIBUTE(b), IN(1, y, XG_IN_PLACE | XG_WIDE),
      OUT(2, out, XG_IN_PLACE | XG_WIDE))
/* clang-format on */

#undef XG_OP
#undef IN
#undef OUT
#undef MASK
#undef COUNT
#undef ATTRIBUTE
#undef OPTIONS
