/* The kernels' dialect, in OpenCL C 1.2. The driver defines XG_VARIANT, XG_GROUP_SIZE and XG_FP64. */
#define GROUP_SIZE XG_GROUP_SIZE

typedef struct xg_gpu_arguments {
    long unused;
} xg_gpu_arguments;

#define KERNEL_SYMBOL(name, variant) name##_##variant
#define KERNEL_OF(name, variant) KERNEL_SYMBOL(name, variant)
#define KERNEL(name)                                                                                       \
    __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void KERNEL_OF(name, XG_VARIANT)(     \
        __global char *buffer0, __global char *buffer1, __global char *buffer2, __global char *buffer3,    \
        __global char *buffer4, __global char *buffer5, const xg_gpu_arguments arguments)
