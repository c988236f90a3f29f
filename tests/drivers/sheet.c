#include "tests/drivers/sheet.h"

#include <math.h>
#include <stdlib.h>

/* Returns a view of the sheet `memory` that starts `offset` bytes into it. */
static xg_tensor part(const xg_tensor *memory, size_t offset, xg_dtype dtype, int rank,
                      const int64_t *shape)
{
    xg_tensor view = xg_host_tensor(memory->data, dtype, rank, shape);
    view.device = memory->device;
    view.size = memory->size;
    view.offset = memory->offset + offset;
    return view;
}

xg_status run_step(xg_context *context, int step, const xg_tensor *memory)
{
    const int64_t matrix[] = {ROWS, COLUMNS};
    operands parts = {
        .x = part(memory, offsetof(sheet, x), XG_FLOAT32, 2, matrix),
        .gradient = part(memory, offsetof(sheet, gradient), XG_FLOAT32, 2, matrix),
        .out = part(memory, offsetof(sheet, out), XG_FLOAT32, 2, matrix),
        .total = part(memory, offsetof(sheet, total), XG_FLOAT32, 0, NULL),
        .value = part(memory, offsetof(sheet, value), XG_FLOAT32, 0, NULL),
        .count = part(memory, offsetof(sheet, count), XG_INT64, 0, NULL),
        .labels = part(memory, offsetof(sheet, labels), XG_INT32, 1, matrix),
        .mask = part(memory, offsetof(sheet, mask), XG_BOOL, 2, matrix),
        .third = part(memory, offsetof(sheet, third), XG_BOOL, 2, matrix),
    };
    return take_step(context, step, &parts);
}

/* Numbers lie in [1, 2), so that nothing cancels and one relative tolerance serves every op. */
void fill_sheet(sheet *data, unsigned seed)
{
    uint32_t state = seed;
    for (unsigned i = 0; i < ELEMENTS; i++) {
        state = state * 1664525 + 1013904223;
        data->x[i] = 1 + (float)(state >> 24) / 256;
        data->gradient[i] = 1 + (float)(state >> 16 & 255) / 256;
        data->out[i] = 100;
        data->mask[i] = (state >> 8 & 255) < 100;
        data->third[i] = (i + seed) % 3 == 0;
    }
    for (unsigned row = 0; row < ROWS; row++)
        data->labels[row] = (int32_t)((row + seed) % 5);
    data->total = 100;
    data->value = (float)seed + 3;
    data->count = -1;
}

sheet *new_sheet(unsigned seed)
{
    sheet *data = malloc(sizeof *data);
    ck_assert_ptr_nonnull(data);
    fill_sheet(data, seed);
    return data;
}

xg_tensor host_sheet(const sheet *data)
{
    return xg_host_tensor(data, XG_UINT8, 1, (int64_t[]){sizeof(sheet)});
}

xg_tensor device_sheet(const xg_context *context, void *handle)
{
    return xg_device_tensor(xg_context_device(context), handle, XG_UINT8, 1, (int64_t[]){sizeof(sheet)});
}

xg_tensor alloc_sheet(xg_context *context)
{
    xg_tensor memory;
    assert_ok(xg_tensor_alloc(context, XG_UINT8, 1, (int64_t[]){sizeof(sheet)}, &memory));
    return memory;
}

void upload_sheet(xg_context *context, const xg_tensor *memory, unsigned seed)
{
    sheet *data = new_sheet(seed);
    xg_tensor source = host_sheet(data);
    assert_ok(xg_copy(context, &source, memory));
    free(data);
}

static bool is_close(float got, float expected)
{
    return got == expected || fabsf(got - expected) <= 1e-4f * fabsf(expected);
}

void check_sheet(const sheet *data, int step, unsigned seed)
{
    sheet *expected = new_sheet(seed);
    xg_tensor memory = host_sheet(expected);
    xg_context *cpu = open_context((xg_context_options){.device = "cpu", .threads = 1});
    assert_ok(run_step(cpu, step, &memory));
    xg_context_destroy(cpu);

    int i = 0;
    while (i < ELEMENTS - 1 && is_close(data->out[i], expected->out[i]))
        i++;
    ck_assert_msg(is_close(data->out[i], expected->out[i]), "%s: out[%d] is %g, not %g", step_name(step), i,
                  data->out[i], expected->out[i]);
    ck_assert_msg(is_close(data->total, expected->total), "%s: total is %g, not %g", step_name(step),
                  data->total, expected->total);
    ck_assert_int_eq(data->count, expected->count);
    free(expected);
}

void download_and_check(xg_context *context, const xg_tensor *memory, int step, unsigned seed)
{
    sheet *data = new_sheet(seed + 1);
    xg_tensor target = host_sheet(data);
    assert_ok(xg_copy(context, memory, &target));
    check_sheet(data, step, seed);
    free(data);
}

void check_context_works(xg_context *context)
{
    xg_tensor memory = alloc_sheet(context);
    upload_sheet(context, &memory, 1);
    assert_ok(run_step(context, STEP_FILL_GRAD, &memory));
    download_and_check(context, &memory, STEP_FILL_GRAD, 1);
    xg_tensor_free(context, &memory);
}
