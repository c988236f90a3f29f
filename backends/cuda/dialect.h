/* The kernels' dialect, in CUDA. Everything that is particular to CUDA is here. */
#define GROUP_SIZE 256

typedef struct xg_gpu_arguments {
    long long unused;
} xg_gpu_arguments;

#define KERNEL_SYMBOL(name, variant) name##_##variant
#define KERNEL_OF(name, variant) KERNEL_SYMBOL(name, variant)
#define KERNEL(name)                                                                                       \
    extern "C" __global__ void __launch_bounds__(GROUP_SIZE) KERNEL_OF(name, XG_VARIANT)(                  \
        char *buffer0, char *buffer1, char *buffer2, char *buffer3, char *buffer4, char *buffer5,          \
        const xg_gpu_arguments arguments)
