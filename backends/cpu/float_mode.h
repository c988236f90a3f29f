/* Kernels run in the standard floating-point mode, whatever the app has set on the thread: they round to
 * nearest, keep subnormals and never trap. enter_standard_mode returns the thread's mode and exception
 * flags, and restore_mode puts them back. */
#ifndef XG_CPU_FLOAT_MODE_H
#define XG_CPU_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)

#include <xmmintrin.h>

typedef unsigned float_mode;

static inline float_mode enter_standard_mode(void)
{
    /* In MXCSR, the first masks every exception, and the second covers the exception flags. */
    const unsigned standard = 0x1f80, flags = 0x3f;
    float_mode previous = _mm_getcsr();
    if ((previous & ~flags) != standard)
        _mm_setcsr(standard);
    return previous;
}

static inline void restore_mode(float_mode previous)
{
    if (_mm_getcsr() != previous)
        _mm_setcsr(previous);
}

#elif defined(__aarch64__)

typedef struct float_mode {
    uint64_t control, status;
} float_mode;

static inline float_mode enter_standard_mode(void)
{
    float_mode previous;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr"
                     : "=r"(previous.control), "=r"(previous.status)::"memory");
    if (previous.control != 0)
        __asm__ volatile("msr fpcr, xzr" ::: "memory");
    return previous;
}

static inline void restore_mode(float_mode previous)
{
    if (previous.control != 0)
        __asm__ volatile("msr fpcr, %0" ::"r"(previous.control) : "memory");
    __asm__ volatile("msr fpsr, %0" ::"r"(previous.status) : "memory");
}

#else

#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode enter_standard_mode(void)
{
    float_mode previous;
    fegetenv(&previous);
    fesetenv(FE_DFL_ENV);
    return previous;
}

static inline void restore_mode(float_mode previous)
{
    fesetenv(&previous);
}

#endif

#endif
