/* The kernels' dialect, which hides the differences between CUDA and OpenCL C. This is CUDA's, and
 * opencl/dialect.h defines the same names. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <float.h>
#include <math.h>
#include <stdint.h>

#include "backends/gpu/arguments.h"

#define XG_FP64 1

/* GROUP_SIZE is the usual number of threads in a group. THREADS is the number in this launch, which is at
 * most MAX_THREADS. */
#define GROUP_SIZE 256
#define THREADS blockDim.x
#define MAX_THREADS XG_GPU_MAX_GROUP_SIZE

/* The threads of a warp can exchange registers with shuffle_xor. A dialect whose warps have several threads
 * also defines ANY_IN_GROUP. */
#define WARP_SIZE 32
#define ANY_IN_GROUP(condition) (__syncthreads_or(condition) != 0)

#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define INLINE static __device__ __forceinline__ __attribute__((unused))
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()

/* Starts a kernel for groups of up to `threads` threads, with few enough registers for a multiprocessor to
 * hold `groups` groups. Without that figure, ptxas spills registers to make room for more. */
#define BOUNDED_KERNEL(name, arguments_type, threads, groups)                                              \
    extern "C" __global__ void __launch_bounds__(threads, groups)                                          \
        XG_GPU_SYMBOL(name)(char *buffer0, char *buffer1, char *buffer2, char *buffer3, char *buffer4,     \
                            char *buffer5, const __grid_constant__ arguments_type arguments)
#define KERNEL(name, arguments_type) BOUNDED_KERNEL(name, arguments_type, GROUP_SIZE, 2)

/* Starts a kernel of the family lists. LISTED(i) is the first element of entry `i` of its list, and
 * LIST_ENTRY is the entry itself. */
#define LIST_KERNEL(name) KERNEL(name, xg_gpu_list_arguments)
#define LIST_ENTRY(arguments, i) (arguments)->entries[i]
#define LISTED(i) address_in_register((char *)arguments.entries[i].start)

/* The compiler's own type for one aligned 16-byte access. */
struct __align__(16) quad
{
    uint32_t x, y, z, w;
};

/* The tests also compile the kernels for the host, and bring their own versions of what is in this
 * block. */
#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

/* These ignore a NaN in `b`, even a signalling one. */
#define MAX_NUM(a, b) fmax(a, b)
#define MIN_NUM(a, b) fmin(a, b)

extern __shared__ quad dynamic_local[];

/* Each of these is one instruction, because it may flush subnormal numbers to 0. */
#define HARDWARE_FUNCTION(name, instruction)                                                               \
    INLINE float name(float x)                                                                             \
    {                                                                                                      \
        float y;                                                                                           \
        asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));                                     \
        return y;                                                                                          \
    }
HARDWARE_FUNCTION(hardware_exp2, "ex2")
HARDWARE_FUNCTION(hardware_log2, "lg2")
HARDWARE_FUNCTION(hardware_reciprocal, "rcp")

/* Returns `value`, but hides where it came from. nvcc would otherwise compute a cheap value again at each
 * use. */
INLINE int in_register(int value)
{
    asm volatile("" : "+r"(value));
    return value;
}

/* Keeps the branch that it is in. nvcc would otherwise run a short body always, and select its results. */
#define KEEP_BRANCH() asm volatile("")

INLINE char *address_in_register(char *address)
{
    size_t number = __cvta_generic_to_global(address);
    asm volatile("" : "+l"(number));
    return (char *)__cvta_global_to_generic(number);
}

/* The toolkit's versions of shuffle_xor and bfloat16_in pass each float through an integer register. */
INLINE float shuffle_xor(float value, uint32_t distance)
{
    float other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(value), "r"(distance));
    return other;
}

INLINE float bfloat16_in(uint32_t word, bool is_high)
{
    float value;
    if (is_high)
        asm("and.b32 %0, %1, 0xffff0000;" : "=f"(value) : "r"(word));
    else
        asm("shl.b32 %0, %1, 16;" : "=f"(value) : "r"(word));
    return value;
}
#endif

template <typename T> INLINE T shuffle_xor(T value, uint32_t distance)
{
    return __shfl_xor_sync(~0u, value, distance);
}

/* The quick functions are within 2 units in the last place, apart from the rounding of exp's argument. Near
 * 1, a logarithm's error is absolute. All but quick_log2 may treat subnormal numbers as 0. */
INLINE float quick_exp2(float x)
{
    return hardware_exp2(x);
}

INLINE float quick_exp(float x)
{
    return hardware_exp2(x * (float)M_LOG2E);
}

INLINE float quick_log2(float x)
{
    return __log2f(x);
}

INLINE float quick_log(float x)
{
    return hardware_log2(x) * (float)M_LN2;
}

INLINE float quick_divide(float a, float b)
{
    return a * hardware_reciprocal(b);
}

/* In double these functions are long, so a kernel calls one shared copy of each. */
#define OUTLINED(name, parameters, value)                                                                  \
    static __device__ __noinline__ __attribute__((unused)) double name parameters                          \
    {                                                                                                      \
        return value;                                                                                      \
    }
OUTLINED(quick_exp2, (double x), exp2(x))
OUTLINED(quick_exp, (double x), exp(x))
OUTLINED(quick_log2, (double x), log2(x))
OUTLINED(quick_log, (double x), log(x))
OUTLINED(quick_divide, (double a, double b), a / b)

/* A dialect may round multiply_add once or twice. */
#define multiply_add fma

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

INLINE uint16_t bfloat16_bits(float value)
{
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

INLINE uint32_t float16_pair_bits(float low, float high)
{
    __half2 pair = __floats2half2_rn(low, high);
    return *(uint32_t *)&pair;
}

INLINE uint32_t bfloat16_pair_bits(float low, float high)
{
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return *(uint32_t *)&pair;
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
