library_sources += files(
  'along.c',
  'arithmetic.c',
  'copy.c',
  'log_softmax.c',
  'logcumsumexp.c',
  'masked_fill.c',
  'masked_select.c',
  'p_norm.c',
  'softmax.c',
  'table.c',
)
