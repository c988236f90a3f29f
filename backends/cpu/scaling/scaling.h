/* The ops with which an optimizer measures, clips and applies gradients. */
#ifndef XG_CPU_SCALING_H
#define XG_CPU_SCALING_H

#include "backends/cpu/strided/blocks.h"

xg_cpu_op xg_cpu_scale_add, xg_cpu_total_norm, xg_cpu_clip_by_norm;

/* This describes out = a * x + b * y, where y may have no data. */
typedef struct scaling_job {
    layout x, y;
    output out;
    int64_t count;
    double a, b;
    xg_dtype x_dtype;
} scaling_job;

/* Computes `count` elements of the job from `position` on, on the calling thread. */
void xg_cpu_scale_range(const scaling_job *job, int64_t position, int64_t count);

#endif
