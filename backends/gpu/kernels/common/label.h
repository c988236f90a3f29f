/* Returns the label at `offset` of an operand that is int32 or int64. */
INLINE int64_t load_label(view labels, int64_t offset)
{
    if (labels.operand->dtype == XG_GPU_INT32)
        return ((GLOBAL const int *)labels.data)[offset];
    return ((GLOBAL const int64_t *)labels.data)[offset];
}
