/* Trains a critic with WGAN-GP's gradient penalty, on the device that CROSSGRAD_BACKEND names.
 *
 * The critic f should score real points above fake ones, with a slope of about 1 between the two clouds.
 * The penalty on that slope is (|grad f| - 1)^2. It contains a gradient, so training on it takes the second
 * derivatives of softmax, reshape and p_norm.
 */
#include <crossgrad/crossgrad.h>
#include <crossgrad/tape.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 32, INPUTS = 4, GROUPS = 2, UNITS = 8, STEPS = 60 };
static const double PENALTY_WEIGHT = 10, LEARNING_RATE = 0.01;

typedef struct batch {
    float real[BATCH][INPUTS], fake[BATCH][INPUTS], between[BATCH][INPUTS];
} batch;

typedef struct progress {
    float gap; /* the mean score of the real points, less that of the fake ones */
    float penalty;
} progress;

/* Returns a number in [0, 1), from a fixed seed so that every run is the same. */
static float uniform(void)
{
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (float)(state >> 8) / (1 << 24);
}

/* Each point of `between` lies on the line from a real point to a fake one. The slope is taken there. */
static void generate(batch *points)
{
    for (int i = 0; i < BATCH; i++) {
        float mix = uniform();
        for (int j = 0; j < INPUTS; j++) {
            points->real[i][j] = 1 + uniform();
            points->fake[i][j] = 0.5F + uniform();
            points->between[i][j] = mix * points->real[i][j] + (1 - mix) * points->fake[i][j];
        }
    }
}

static xg_value *matrix(xg_tape *t, const void *data, int64_t rows)
{
    xg_tensor tensor = xg_host_tensor(data, XG_FLOAT32, 2, (int64_t[]){rows, INPUTS});
    return xg_tape_input(t, &tensor);
}

static xg_value *times(xg_tape *t, xg_value *x, double factor)
{
    return xg_tape_multiply(t, x, xg_tape_scalar(t, XG_FLOAT32, factor));
}

static xg_value *batch_mean(xg_tape *t, xg_value *x)
{
    return times(t, xg_tape_sum(t, x, XG_ALL_AXES), 1.0 / BATCH);
}

/* Returns a score for each row of `x`. The critic applies a linear layer, takes a soft maximum within each
 * group of units, and returns the 3-norm of those maxima. */
static xg_value *critic(xg_tape *t, xg_value *weights, xg_value *x)
{
    xg_value *products =
        xg_tape_multiply(t, xg_tape_reshape(t, x, 3, (int64_t[]){BATCH, 1, INPUTS}), weights);
    xg_value *units = xg_tape_reshape(t, xg_tape_sum(t, products, -1), 3, (int64_t[]){BATCH, GROUPS, -1});
    xg_value *pooled = xg_tape_sum(t, xg_tape_multiply(t, xg_tape_softmax(t, units, -1), units), -1);
    return xg_tape_p_norm(t, pooled, 3, -1);
}

static xg_value *gradient_penalty(xg_tape *t, xg_value *weights, xg_value *x)
{
    /* XG_GRADIENT_RECORD puts the gradient's own steps on the tape, so that it can be differentiated. */
    xg_value *slope;
    xg_tape_gradient(t, critic(t, weights, x), NULL, 1, &x, XG_GRADIENT_RECORD, &slope);
    xg_value *excess =
        xg_tape_subtract(t, xg_tape_p_norm(t, slope, 2, -1), xg_tape_scalar(t, XG_FLOAT32, 1));
    return batch_mean(t, xg_tape_multiply(t, excess, excess));
}

static void read_into(xg_tape *t, xg_value *value, void *data)
{
    xg_tensor source = xg_tape_tensor(t, value);
    xg_tensor target = xg_host_tensor(data, XG_FLOAT32, source.rank, source.shape);
    xg_tape_read(t, value, &target);
}

static xg_status train_step(xg_context *context, float weights[UNITS][INPUTS], progress *now)
{
    xg_tape *t;
    xg_status status = xg_tape_create(context, &t);
    if (status != XG_OK)
        return status;
    batch points;
    generate(&points);
    xg_value *w = matrix(t, weights, UNITS), *w_grad;
    xg_value *real = critic(t, w, matrix(t, points.real, BATCH)),
             *fake = critic(t, w, matrix(t, points.fake, BATCH));
    xg_value *gap = batch_mean(t, xg_tape_subtract(t, real, fake));
    xg_value *penalty = gradient_penalty(t, w, matrix(t, points.between, BATCH));
    xg_tape_gradient(t, xg_tape_subtract(t, times(t, penalty, PENALTY_WEIGHT), gap), NULL, 1, &w, 0,
                     &w_grad);

    read_into(t, gap, &now->gap);
    read_into(t, penalty, &now->penalty);
    read_into(t, xg_tape_subtract(t, w, times(t, w_grad, LEARNING_RATE)), weights);
    /* A tape remembers its first error, so this one check covers every call above. */
    status = xg_tape_status(t);
    xg_tape_destroy(t);
    return status;
}

int main(void)
{
    float weights[UNITS][INPUTS];
    for (int i = 0; i < UNITS; i++)
        for (int j = 0; j < INPUTS; j++)
            weights[i][j] = 0.2F * uniform();

    xg_context *context;
    xg_status status = xg_context_create(NULL, &context);
    if (status == XG_OK)
        printf("device: %s\n", xg_device_id(xg_context_device(context)));
    progress first = {0}, now = {0};
    for (int step = 0; step <= STEPS && status == XG_OK; step++) {
        status = train_step(context, weights, &now);
        if (step == 0)
            first = now;
        if (status == XG_OK && step % 10 == 0)
            printf("step %2d  gap %.4f  penalty %.4f\n", step, now.gap, now.penalty);
    }
    xg_context_destroy(context);
    if (status != XG_OK) {
        fprintf(stderr, "%s\n", xg_last_error());
        return EXIT_FAILURE;
    }
    bool learned = now.gap > first.gap && now.penalty < first.penalty / 20;
    puts(learned ? "the gap grew, and the slope came close to 1" : "the critic did not learn");
    return learned ? EXIT_SUCCESS : EXIT_FAILURE;
}
