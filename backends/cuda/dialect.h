/* The kernels' dialect in CUDA. opencl/dialect.h defines the same names. */
#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

#include "backends/gpu/arguments.h"

#define XG_FP64 1
#define GROUP_SIZE 256
#define TILE_BYTES XG_GPU_LARGE_TILE

#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define INLINE static __device__ __forceinline__ __attribute__((unused))
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER() __syncthreads()

#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#else
#define UNROLLED
#define ROLLED
#endif

/* Unless it is told that two groups at a time will do, ptxas spills registers to make room for more. */
#define KERNEL_SYMBOL(name, variant) name##_##variant
#define KERNEL_OF(name, variant) KERNEL_SYMBOL(name, variant)
#define KERNEL(name)                                                                                       \
    extern "C" __global__ void __launch_bounds__(GROUP_SIZE, 2) KERNEL_OF(name, XG_VARIANT)(               \
        char *buffer0, char *buffer1, char *buffer2, char *buffer3, char *buffer4, char *buffer5,          \
        const __grid_constant__ xg_gpu_arguments arguments)

/* What one 16-byte access moves. */
struct __align__(16) quad
{
    uint32_t x, y, z, w;
};

INLINE uint32_t count_ones(uint32_t bits)
{
    return __popc(bits);
}

INLINE int leading_zeros(uint64_t bits)
{
    return __clzll((long long)bits);
}

INLINE uint32_t high_product32(uint32_t a, uint32_t b)
{
    return __umulhi(a, b);
}

INLINE uint64_t high_product64(uint64_t a, uint64_t b)
{
    return __umul64hi(a, b);
}

INLINE float float16_value(uint16_t bits)
{
    return __half2float(__ushort_as_half(bits));
}

INLINE uint16_t float16_bits(float value)
{
    return __half_as_ushort(__float2half_rn(value));
}

INLINE float float32_value(uint32_t bits)
{
    return __uint_as_float(bits);
}

INLINE uint32_t float32_bits(float value)
{
    return __float_as_uint(value);
}

INLINE double float64_value(uint64_t bits)
{
    return __longlong_as_double((long long)bits);
}

INLINE uint64_t float64_bits(double value)
{
    return (uint64_t)__double_as_longlong(value);
}
