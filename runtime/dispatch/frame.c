#include "runtime/dispatch/frame.h"

#include "runtime/tensor/view.h"

#include <inttypes.h>

void *xg_frame_scratch(xg_frame *frame, uint64_t size)
{
    if (xg_failed(frame) || size == 0)
        return NULL;
    xg_block *block = NULL;
    frame->status = size > INT64_MAX ? xg_fail(xg_frame_error(frame), XG_ERROR_OUT_OF_MEMORY,
                                               "no memory has %" PRIu64 " bytes", size)
                                     : xg_block_acquire(frame->context, size, &block);
    if (!block)
        return NULL;
    block->next = frame->temporaries;
    frame->temporaries = block;
    return block->data;
}

xg_tensor xg_frame_temporary(xg_frame *frame, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_tensor tensor = {.dtype = dtype};
    if (!xg_failed(frame))
        frame->status = xg_row_major(dtype, rank, shape, &tensor, xg_frame_error(frame));
    tensor.device = frame->context->device;
    tensor.data = xg_frame_scratch(frame, tensor.size);
    return tensor;
}

xg_status xg_frame_end(xg_frame *frame)
{
    for (xg_block *block; (block = frame->temporaries);) {
        frame->temporaries = block->next;
        xg_block_release(frame->context, block);
    }
    return frame->status;
}
