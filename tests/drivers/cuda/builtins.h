/* Defines nvcc's built-in names, so that a C++ compiler can build the kernels for the host. */
#ifndef XG_TESTS_CUDA_BUILTINS_H
#define XG_TESTS_CUDA_BUILTINS_H

#include "tests/drivers/cuda/block.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's */
#undef __global__
#undef __device__
#undef __forceinline__
#undef __shared__
#undef __grid_constant__
#undef __launch_bounds__
#undef __align__

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static /* Only one block runs at a time. */
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#undef __noinline__
#define __noinline__
#define __log2f log2f

static inline void __syncthreads()
{
    wait_at_barrier(false);
}

static inline int __syncthreads_or(int vote)
{
    return wait_at_barrier(vote);
}

template <typename T> static inline T __shfl_xor_sync(unsigned mask, T value, unsigned distance)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = shuffle(mask, bits, threadIdx.x ^ distance);
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline int __popc(unsigned bits)
{
    return __builtin_popcount(bits);
}

static inline int __clzll(unsigned long long bits)
{
    return bits ? __builtin_clzll(bits) : 64;
}

static inline unsigned __umulhi(unsigned a, unsigned b)
{
    return (unsigned)((unsigned long long)a * b >> 32);
}

static inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b)
{
    return (unsigned long long)((__uint128_t)a * b >> 64);
}

template <typename To, typename From> static inline To same_bits(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

#define __uint_as_float same_bits<float, unsigned>
#define __float_as_uint same_bits<unsigned, float>
#define __longlong_as_double same_bits<double, long long>
#define __double_as_longlong same_bits<long long, double>
/* NOLINTEND(bugprone-reserved-identifier) */

/* The rest replaces the part of cuda/dialect.h that only nvcc can compile. */
#define UNROLLED
#define ROLLED
#define dynamic_local ((quad *)dynamic_shared)

#define MAX_NUM(a, b) ((b) > (a) || (a) != (a) ? (b) : (a))
#define MIN_NUM(a, b) ((b) < (a) || (a) != (a) ? (b) : (a))
#define in_register(value) (value)
#define address_in_register(address) (address)
#define KEEP_BRANCH() ((void)0)

static inline float bfloat16_in(uint32_t word, bool is_high)
{
    return __uint_as_float(is_high ? word & 0xffff0000 : word << 16);
}

static inline float flushed(float x)
{
    return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x;
}

#define hardware_exp2(x) flushed(exp2f(flushed(x)))
#define hardware_log2(x) log2f(flushed(x))
#define hardware_reciprocal(x) flushed(1 / flushed(x))

#endif
