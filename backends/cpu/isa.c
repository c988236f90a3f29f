#include "backends/cpu/isa.h"

#include "backends/cpu/simd/shuffle_tables.h"
#include "include/internal/platform.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { AVX512, AVX2, NEON, PORTABLE, ISA_COUNT };

/* The best set comes first. `kernels` is NULL for a set that can't run here. */
static struct {
    const char *name;
    const xg_cpu_kernels *kernels;
} isas[ISA_COUNT] = {[AVX512] = {"avx512", NULL},
                     [AVX2] = {"avx2", NULL},
                     [NEON] = {"neon", NULL},
                     [PORTABLE] = {"portable", &xg_cpu_portable}};

#if defined(__x86_64__)

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

/* A set is usable if the processor has its instructions and the system saves its registers. */
static void find_vector_sets(void)
{
    /* These are the bits of XCR0 for each set's registers. */
    const unsigned saves_avx = 0x06, saves_avx512 = 0xe6;
    unsigned unused, basic, extended, saved;
    if (!__get_cpuid(1, &unused, &unused, &basic, &unused) ||
        !__get_cpuid_count(7, 0, &unused, &extended, &unused, &unused) ||
        !has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT))
        return;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!has_all(saved, saves_avx) || !has_all(extended, bit_AVX2 | bit_BMI | bit_BMI2))
        return;
    isas[AVX2].kernels = &xg_cpu_avx2;
    if (has_all(saved, saves_avx512) &&
        has_all(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        isas[AVX512].kernels = &xg_cpu_avx512;
}

#else

static void find_vector_sets(void)
{
#ifdef __aarch64__
    isas[NEON].kernels = &xg_cpu_neon;
#endif
}

#endif

static void examine_processor(void)
{
    find_vector_sets();
    xg_cpu_build_shuffle_tables();
}

static xg_once examined = XG_ONCE_INIT;

static void list(char *text, size_t size, bool only_usable)
{
    text[0] = '\0';
    for (int i = 0; i < ISA_COUNT; i++) {
        size_t used = strlen(text);
        if (isas[i].kernels || !only_usable)
            (void)snprintf(text + used, size - used, "%s%s", used ? ", " : "", isas[i].name);
    }
}

void xg_cpu_list_isas(char *text, size_t size)
{
    xg_run_once(&examined, examine_processor);
    list(text, size, true);
}

xg_status xg_cpu_choose_isa(const char *name, const xg_cpu_kernels **kernels, xg_error *error)
{
    xg_run_once(&examined, examine_processor);
    char choices[64];
    for (int i = 0; i < ISA_COUNT; i++) {
        if (name ? strcmp(name, isas[i].name) != 0 : !isas[i].kernels)
            continue;
        *kernels = isas[i].kernels;
        if (*kernels)
            return XG_OK;
        list(choices, sizeof choices, true);
        return xg_fail(error, XG_ERROR_UNAVAILABLE,
                       "CROSSGRAD_CPU_ISA asks for %s, which this processor lacks; it runs %s",
                       isas[i].name, choices);
    }
    list(choices, sizeof choices, false);
    return xg_fail(error, XG_ERROR_INVALID_ARGUMENT, "CROSSGRAD_CPU_ISA is \"%s\"; the choices are %s",
                   name ? name : "", choices);
}
