#include "backends/gpu/known_answers.h"

#include <math.h>
#include <string.h>

/* Each formula gets the operands in `v`, in the order of backend.h, with `n` values each. */
#define FORMULA(name)                                                                                      \
    static void name(const xg_call *call __attribute__((unused)), int n, double *const v[])

static double sum_of(int n, const double *x)
{
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i];
    return sum;
}

static double dot(int n, const double *x, const double *y)
{
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

static double log_sum_exp(int n, const double *x)
{
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += exp(x[i]);
    return log(sum);
}

FORMULA(fill)
{
    for (int i = 0; i < n; i++)
        v[3][i] = v[1][i] ? v[2][i] : v[0][i];
}

FORMULA(convert)
{
    for (int i = 0; i < n; i++)
        v[1][i] = v[0][i];
}

/* The indices count down, so this is both a gather and a scatter. */
FORMULA(reverse)
{
    for (int i = 0; i < n; i++)
        v[2][i] = v[0][n - 1 - i];
}

FORMULA(add)
{
    for (int i = 0; i < n; i++)
        v[3][i] = v[0][i] + v[1][i];
}

FORMULA(scale_add)
{
    for (int i = 0; i < n; i++)
        v[2][i] = call->a * v[0][i] + call->b * v[1][i];
}

FORMULA(fill_grad)
{
    for (int i = 0; i < n; i++)
        v[2][i] = v[0][i] ? 0 : v[1][i];
    v[3][0] = dot(n, v[0], v[1]);
}

FORMULA(maximum)
{
    for (int i = 0; i < n; i++)
        v[1][0] = fmax(v[1][0], v[0][i]);
}

FORMULA(compress)
{
    int count = 0;
    for (int i = 0; i < n; i++) {
        v[2][i] = 0;
        if (v[1][i])
            v[2][count++] = v[0][i];
    }
    v[3][0] = count;
}

FORMULA(expand)
{
    int count = 0;
    for (int i = 0; i < n; i++)
        v[2][i] = v[0][i] ? v[1][count++] : 0;
    v[3][0] = count;
}

FORMULA(expand_over)
{
    int count = 0;
    for (int i = 0; i < n; i++)
        v[3][i] = v[1][i] ? v[2][count++] : v[0][i];
    v[4][0] = count;
}

FORMULA(total_norm)
{
    v[0][0] = sqrt(dot(n, v[1], v[1]));
}

FORMULA(clip)
{
    for (int i = 0; i < n; i++)
        v[2][i] = v[1][i] * call->limit / v[0][0];
}

FORMULA(log_softmax)
{
    double shift = log_sum_exp(n, v[0]);
    for (int i = 0; i < n; i++)
        v[1][i] = call->op == XG_OP_SOFTMAX ? exp(v[0][i] - shift) : v[0][i] - shift;
}

FORMULA(softmax_grad)
{
    for (int i = 0; i < n; i++)
        v[2][i] = v[0][i] * (v[1][i] - dot(n, v[0], v[1]));
}

FORMULA(log_softmax_grad)
{
    for (int i = 0; i < n; i++)
        v[2][i] = v[1][i] - exp(v[0][i]) * sum_of(n, v[1]);
}

FORMULA(masked_softmax)
{
    for (int i = 0; i < n; i++)
        v[2][i] = v[1][i] ? 0 : exp(call->scale * v[0][i]);
    double sum = sum_of(n, v[2]);
    for (int i = 0; i < n; i++)
        v[2][i] /= sum;
}

FORMULA(cross_entropy)
{
    double shift = log_sum_exp(n, v[0]);
    int label = (int)v[1][0];
    v[3][0] = shift - v[0][label];
    for (int i = 0; i < n; i++)
        v[4][i] = exp(v[0][i] - shift) - (i == label);
}

FORMULA(norm)
{
    v[1][0] = sqrt(dot(n, v[0], v[0]));
}

FORMULA(norm_grad)
{
    for (int i = 0; i < n; i++)
        v[3][i] = v[2][0] * v[0][i] / sqrt(dot(n, v[0], v[0]));
}

FORMULA(logcumsumexp)
{
    for (int i = 0; i < n; i++)
        v[1][i] = log_sum_exp(i + 1, v[0]);
}

FORMULA(logcumsumexp_grad)
{
    double later = 0;
    for (int i = n - 1; i >= 0; i--) {
        later += v[1][i] / exp(log_sum_exp(i + 1, v[0]));
        v[2][i] = exp(v[0][i]) * later;
    }
}

FORMULA(scan)
{
    bool has_keys = call->dtype != XG_INT64;
    double sum = 0, max = 0;
    for (int i = 0; i < n; i++) {
        sum += v[0][i] * (has_keys ? exp(v[1][i]) : 1);
        if (has_keys)
            v[3][i] = max = fmax(max, v[1][i]);
        v[2][i] = sum / exp(max);
    }
}

enum {
    DATA = XG_GPU_ROLE_DATA,
    WIDE = XG_GPU_ROLE_WIDE,
    MASK = XG_GPU_ROLE_MASK,
    INDEX = XG_GPU_ROLE_INDEX,
    ONE = XG_GPU_ROLE_ONE,
    OUT = XG_GPU_ROLE_OUT,
    SCALAR = XG_GPU_ROLE_COMPUTE | ONE,
    COUNT = INDEX | ONE | OUT
};

static const xg_gpu_known_answer answers[] = {
    {"fill", fill, XG_OP_MASKED_FILL, {DATA, MASK, DATA, DATA | OUT}, 0},
    {"gather", reverse, XG_OP_GATHER, {DATA, INDEX, DATA | OUT}, 0},
    {"scatter", reverse, XG_OP_SCATTER, {DATA, INDEX, DATA | OUT}, 0},
    {"convert", convert, XG_OP_COPY, {INDEX, DATA | OUT}, 0},
    {"map", add, XG_OP_MAP, {DATA, DATA, 0, DATA | OUT}, XG_FUNCTION_ADD},
    {"scale_add", scale_add, XG_OP_SCALE_ADD, {DATA, WIDE, WIDE | OUT}, 0},
    {"sum", fill_grad, XG_OP_MASKED_FILL_GRAD, {MASK, DATA, DATA | OUT, DATA | ONE | OUT}, 0},
    {"extreme", maximum, XG_OP_REDUCE, {DATA, DATA | ONE | OUT}, XG_FUNCTION_MAXIMUM},
    {"compress_elements", compress, XG_OP_MASKED_SELECT, {DATA, MASK, DATA | OUT, COUNT}, 0},
    {"compress_rows", compress, XG_OP_MASKED_SELECT, {DATA, MASK | ONE, DATA | OUT, COUNT}, 0},
    {"expand_elements", expand, XG_OP_MASKED_SELECT_GRAD, {MASK, DATA, DATA | OUT, COUNT}, 0},
    {"expand_rows", expand, XG_OP_MASKED_SELECT_GRAD, {MASK | ONE, DATA, DATA | OUT, COUNT}, 0},
    {"scatter_elements", expand_over, XG_OP_MASKED_SCATTER, {DATA, MASK, DATA, DATA | OUT, COUNT}, 0},
    {"block_norms", total_norm, XG_OP_TOTAL_NORM, {SCALAR | OUT, DATA}, 0},
    {"clip", clip, XG_OP_CLIP_BY_NORM, {SCALAR, DATA, DATA | OUT}, 0},
    {"softmax", log_softmax, XG_OP_SOFTMAX, {DATA, WIDE | OUT}, 0},
    {"softmax_grad", softmax_grad, XG_OP_SOFTMAX_GRAD, {WIDE, WIDE, DATA | OUT}, 0},
    {"log_softmax", log_softmax, XG_OP_LOG_SOFTMAX, {DATA, WIDE | OUT}, 0},
    {"log_softmax_grad", log_softmax_grad, XG_OP_LOG_SOFTMAX_GRAD, {WIDE, WIDE, DATA | OUT}, 0},
    {"masked_softmax", masked_softmax, XG_OP_MASKED_SOFTMAX, {DATA, MASK, WIDE | OUT}, 0},
    {"cross_entropy",
     cross_entropy,
     XG_OP_CROSS_ENTROPY_GRAD,
     {DATA, INDEX | ONE, 0, SCALAR | OUT, DATA | OUT, INDEX},
     0},
    {"p_norm", norm, XG_OP_P_NORM, {DATA, DATA | ONE | OUT}, 0},
    {"p_norm_grad", norm_grad, XG_OP_P_NORM_GRAD, {DATA, 0, DATA | ONE, DATA | OUT}, 0},
    {"logcumsumexp", logcumsumexp, XG_OP_LOGCUMSUMEXP, {DATA, DATA | OUT}, 0},
    {"logcumsumexp_grad", logcumsumexp_grad, XG_OP_LOGCUMSUMEXP_GRAD, {DATA, DATA, DATA | OUT}, 0},
    {"scan", scan, XG_OP_SCAN, {DATA, DATA, DATA | OUT, DATA | OUT}, 0},
};

const xg_gpu_known_answer *xg_gpu_known_answer_of(const char *kernel)
{
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++)
        if (strcmp(answers[i].kernel, kernel) == 0)
            return &answers[i];
    return NULL;
}
