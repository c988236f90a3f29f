/* A run is RUN items of each of a kernel's INPUTS inputs. The including file defines both numbers. */

/* One run of each input, widened to compute_t. */
typedef struct run {
    compute_t of[INPUTS][RUN];
} run;

/* These visit the first `length` items of a run. */
#define FOR_EACH_ITEM(j, length)                                                                           \
    UNROLLED                                                                                               \
    for (uint32_t j = 0; j < RUN; j++)                                                                     \
        if (j < (length))
#define FOR_EACH_ITEM_BACKWARD(j, length)                                                                  \
    UNROLLED                                                                                               \
    for (int j = RUN - 1; j >= 0; j--)                                                                     \
        if (j < (int)(length))
