/* The DLPack bridge, against DLPack's own header. */
#include "tests/unit/support.h"

#include <crossgrad/dlpack.h>
#include <dlpack/dlpack.h>

static int32_t numbers[6];

START_TEST(dlpack_round_trips_every_dtype)
{
    /* Debian's dlpack.h is older than kDLBool, which is 6. */
    const uint8_t codes[] = {6,        kDLInt,    kDLUInt,  kDLInt,   kDLInt,     kDLInt,
                             kDLFloat, kDLBfloat, kDLFloat, kDLFloat, kDLComplex, kDLComplex};
    for (xg_dtype dtype = XG_BOOL; dtype <= XG_COMPLEX128; dtype++) {
        static double memory[40];
        xg_tensor whole = xg_host_tensor(memory, dtype, SHAPE(4, 5)), back;
        xg_tensor view = xg_tensor_slice(&whole, 1, 4, 0, -2);
        DLTensor foreign;
        assert_ok(xg_tensor_to_dlpack(&view, &foreign));
        ck_assert(foreign.device.device_type == kDLCPU && foreign.device.device_id == 0);
        ck_assert(foreign.dtype.code == codes[dtype - 1] && foreign.dtype.lanes == 1);
        ck_assert_uint_eq(foreign.dtype.bits, 8 * xg_dtype_size(dtype));
        ck_assert_uint_eq(foreign.byte_offset, 4 * xg_dtype_size(dtype));
        ck_assert(foreign.ndim == 2 && foreign.shape[1] == 2 && foreign.strides[1] == -2);
        assert_ok(xg_tensor_from_dlpack(&foreign, &back));
        view.size = 0;
        ck_assert_mem_eq(&back, &view, sizeof view);
    }
}
END_TEST

START_TEST(dlpack_says_what_it_cannot_take)
{
    DLTensor foreign = {numbers, {kDLCUDAHost, 3}, 2, {kDLInt, 32, 1}, (int64_t[]){2, 3}, NULL, 0};
    xg_tensor view;
    assert_ok(xg_tensor_from_dlpack(&foreign, &view));
    ck_assert(!view.device && view.strides[0] == 3 && view.strides[1] == 1);

    foreign.device = (DLDevice){kDLOpenCL, 99};
    ck_assert_int_eq(xg_tensor_from_dlpack(&foreign, &view), XG_ERROR_UNAVAILABLE);
    foreign.device = (DLDevice){kDLMetal, 0};
    assert_fails(xg_tensor_from_dlpack(&foreign, &view), XG_ERROR_UNSUPPORTED, "device type 8");
    ck_assert_ptr_null(view.data);
    foreign.ndim = 13;
    assert_refused(xg_tensor_from_dlpack(&foreign, &view), "rank 13");
    foreign.dtype = (DLDataType){kDLUInt, 16, 1};
    assert_fails(xg_tensor_from_dlpack(&foreign, &view), XG_ERROR_UNSUPPORTED, "16 bits");
    foreign.dtype = (DLDataType){kDLFloat, 32, 4};
    assert_fails(xg_tensor_from_dlpack(&foreign, &view), XG_ERROR_UNSUPPORTED, "4 lanes");
    assert_refused(xg_tensor_from_dlpack(NULL, &view), "dl_tensor");
    assert_refused(xg_tensor_to_dlpack(&view, NULL), "dl_tensor");
    assert_refused(xg_tensor_to_dlpack(&view, &foreign), "dtype");
}
END_TEST

START_TEST(dlpack_carries_device_memory)
{
    xg_context *context = open_or_skip(_i == kDLCUDA ? "cuda" : "opencl");
    int32_t values[] = {1, 2, 3, 4}, got[2] = {0};
    xg_tensor whole = upload(context, VECTOR(values, XG_INT32)), view = xg_tensor_slice(&whole, 0, 1, 4, 2);
    xg_tensor back, target = VECTOR(got, XG_INT32);
    DLTensor foreign;
    assert_ok(xg_tensor_to_dlpack(&view, &foreign));
    ck_assert((int)foreign.device.device_type == _i && foreign.data == whole.data &&
              foreign.byte_offset == 4);
    assert_ok(xg_tensor_from_dlpack(&foreign, &back));
    assert_ok(xg_copy(context, &back, &target));
    ck_assert(got[0] == 2 && got[1] == 4);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, dlpack_round_trips_every_dtype);
    tcase_add_test(tests, dlpack_says_what_it_cannot_take);
    tcase_add_loop_test(tests, dlpack_carries_device_memory, kDLCUDA, kDLCUDA + 1);
    tcase_add_loop_test(tests, dlpack_carries_device_memory, kDLOpenCL, kDLOpenCL + 1);
}
