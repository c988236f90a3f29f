/* The linker wraps the library's choice of instruction set with this, so that every context gets the
 * emulated AVX-512. */
#include "backends/cpu/isa.h"

extern const xg_cpu_kernels xg_cpu_emulated;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
__typeof__(xg_cpu_choose_isa) __real_xg_cpu_choose_isa, __wrap_xg_cpu_choose_isa;

xg_status __wrap_xg_cpu_choose_isa(const char *name, const xg_cpu_kernels **kernels, xg_error *error)
{
    (void)name;
    /* The emulation itself runs on AVX2. */
    xg_status status = __real_xg_cpu_choose_isa("avx2", kernels, error);
    *kernels = &xg_cpu_emulated;
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */
