/* The kernels' dialect in OpenCL C 1.2. cuda/dialect.h defines the same names. The driver defines
 * XG_VARIANT, XG_GROUP_SIZE and XG_FP64. */
#pragma OPENCL FP_CONTRACT OFF
#if XG_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* Macros, since some compilers have these as types already and C99 allows no second typedef. */
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong
#define int64_t long

#include "backends/gpu/arguments.h"

#define GROUP_SIZE XG_GROUP_SIZE
#define TILE_BYTES XG_GPU_SMALL_TILE

#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define INLINE static inline __attribute__((always_inline))
#define THREAD (GROUP_SIZE == 1 ? 0u : (uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
#if GROUP_SIZE == 1
#define BARRIER() ((void)0)
#else
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#endif

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define KERNEL_SYMBOL(name, variant) name##_##variant
#define KERNEL_OF(name, variant) KERNEL_SYMBOL(name, variant)
#define KERNEL(name)                                                                                       \
    __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void KERNEL_OF(name, XG_VARIANT)(     \
        __global char *buffer0, __global char *buffer1, __global char *buffer2, __global char *buffer3,    \
        __global char *buffer4, __global char *buffer5, const xg_gpu_arguments arguments)

/* What one 16-byte access moves. */
#define quad uint4

INLINE uint count_ones(uint bits)
{
    return popcount(bits);
}

INLINE int leading_zeros(ulong bits)
{
    return (int)clz(bits);
}

INLINE uint high_product32(uint a, uint b)
{
    return (uint)((ulong)a * b >> 32);
}

INLINE ulong high_product64(ulong a, ulong b)
{
    return mul_hi(a, b);
}

INLINE float float16_value(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

INLINE ushort float16_bits(float value)
{
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

INLINE float float32_value(uint bits)
{
    return as_float(bits);
}

INLINE uint float32_bits(float value)
{
    return as_uint(value);
}

#if XG_FP64
INLINE double float64_value(ulong bits)
{
    return as_double(bits);
}

INLINE ulong float64_bits(double value)
{
    return as_ulong(value);
}
#endif
