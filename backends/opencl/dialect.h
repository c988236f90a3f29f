/* The kernels' dialect in OpenCL C 1.2. cuda/dialect.h defines the same names, and explains them.
 * programs.c defines the macros XG_VARIANT*, XG_NARROW_DTYPE, XG_LAYOUT, XG_GROUP_SIZE, XG_THREADS and
 * XG_FP64. */
#pragma OPENCL FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#if XG_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* These are macros because some compilers have the types already, and C99 allows no second typedef. */
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong
#define int64_t long

#include "backends/gpu/arguments.h"

#define GROUP_SIZE XG_GROUP_SIZE
#define THREADS XG_THREADS
#define MAX_THREADS XG_THREADS

/* OpenCL 1.2 has no shuffles or votes, so threads exchange values through local memory. */
#define WARP_SIZE 1

#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define INLINE static inline __attribute__((always_inline))
#define THREAD (GROUP_SIZE == 1 ? 0u : (uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
#if GROUP_SIZE == 1
#define BARRIER() ((void)0)
#define GLOBAL_BARRIER() ((void)0)
#else
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_GLOBAL_MEM_FENCE)
#endif

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define KERNEL_NAME(name)                                                                                  \
    __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void XG_GPU_SYMBOL(name)
#define PARAMETERS(arguments_type)                                                                         \
    __global char *buffer0, __global char *buffer1, __global char *buffer2, __global char *buffer3,        \
        __global char *buffer4, __global char *buffer5, const arguments_type arguments,                    \
        __local quad *dynamic_local
#define KERNEL(name, arguments_type) KERNEL_NAME(name)(PARAMETERS(arguments_type))
#define BOUNDED_KERNEL(name, arguments_type, threads, groups) KERNEL(name, arguments_type)

/* A list's kernel has one more parameter for each of the XG_GPU_LISTED_BUFFERS entries. Their names end in
 * the entry's number, as two octal digits. */
/* clang-format off */
#define EIGHT_LISTED(f, i, high) \
    f(i, high##0) f(i, high##1) f(i, high##2) f(i, high##3) f(i, high##4) f(i, high##5) f(i, high##6) f(i, high##7)
#define EACH_LISTED(f, i) EIGHT_LISTED(f, i, 0) EIGHT_LISTED(f, i, 1) EIGHT_LISTED(f, i, 2) EIGHT_LISTED(f, i, 3)
#define DECLARE_LISTED(i, digits) , __global char *listed##digits
#define CHOOSE_LISTED(i, digits) (i) == 0##digits ? listed##digits :
#define LIST_KERNEL(name) KERNEL_NAME(name)(PARAMETERS(xg_gpu_list_arguments) EACH_LISTED(DECLARE_LISTED, 0))
#define LISTED(i) ((EACH_LISTED(CHOOSE_LISTED, i) listed00) + LIST_ENTRY(&arguments, i).start)
/* clang-format on */

/* Every index into the arguments is a constant here, since rusticl 22.3 crashes on any other. */
INLINE xg_gpu_list_entry LIST_ENTRY(const xg_gpu_list_arguments *arguments, uint i)
{
    xg_gpu_list_entry entry = arguments->entries[0];
    UNROLLED
    for (uint other = 1; other < XG_GPU_LISTED_BUFFERS; other++)
        if (other == i)
            entry = arguments->entries[other];
    return entry;
}

/* The compiler's own type for one aligned 16-byte access. */
#define quad uint4

/* Only nvcc needs these hints. */
#define in_register(value) (value)
#define address_in_register(address) (address)
#define KEEP_BRANCH() ((void)0)

/* The native_ functions promise no accuracy, and fma may be emulated at great cost. */
#define quick_exp2 exp2
#define quick_exp exp
#define quick_log2 log2
#define quick_log log
#define quick_divide(a, b) ((a) / (b))
#define multiply_add(a, b, c) ((a) * (b) + (c))

/* These ignore a NaN in `b`. OpenCL's fmax and fmin need not ignore a signalling one. */
#define MAX_NUM(a, b) ((b) > (a) ? (b) : (a))
#define MIN_NUM(a, b) ((b) < (a) ? (b) : (a))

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

INLINE float bfloat16_in(uint word, bool is_high)
{
    return as_float(is_high ? word & 0xffff0000 : word << 16);
}

INLINE ushort bfloat16_bits(float value)
{
    uint bits = as_uint(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE uint float16_pair_bits(float low, float high)
{
    return float16_bits(low) | (uint)float16_bits(high) << 16;
}

INLINE uint bfloat16_pair_bits(float low, float high)
{
    return bfloat16_bits(low) | (uint)bfloat16_bits(high) << 16;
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
