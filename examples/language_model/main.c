/* Trains a small masked language model on a text file, on the device that CROSSGRAD_BACKEND names.
 *
 * As in BERT, some characters of each passage are replaced by a learned mask token, and a layer of
 * attention must guess them from the others. All of a step but its matrix products runs in crossgrad: the
 * mask token, attention over padded passages, the loss, clipping, and gradient descent with momentum.
 */
#include "product.h"
#include "text.h"

#include <crossgrad/crossgrad.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A batch has PASSAGES passages, each padded to LENGTH positions. */
enum { PASSAGES = 16, LENGTH = 16, POSITIONS = PASSAGES * LENGTH };
enum { HEADS = 4, HEAD_WIDTH = 8, WIDTH = HEADS * HEAD_WIDTH };
enum { STEPS = 300, STEPS_PER_LINE = 50, MASKED_PERCENT = 15, NO_LABEL = -100 };
static const double LEARNING_RATE = 0.2, MOMENTUM = 0.9, MAX_NORM = 1;

enum { EMBEDDING, MASK_TOKEN, QUERY, KEY, VALUE, POSITION_BIAS, OUTPUT, PARAMETERS };

/* The tensors are on the device, and stay there. */
typedef struct model {
    xg_context *context;
    xg_tensor weights[PARAMETERS], gradients[PARAMETERS], velocities[PARAMETERS], norm;
} model;

typedef struct batch {
    float one_hot[POSITIONS * MAX_CLASSES]; /* in rows as long as the text has classes */
    bool masked[POSITIONS], padding[POSITIONS];
    int32_t labels[POSITIONS];
} batch;

static void check(xg_status status)
{
    if (status == XG_OK)
        return;
    fprintf(stderr, "%s\n", xg_last_error());
    exit(EXIT_FAILURE);
}

/* Returns a number in [0, bound), from a fixed seed so that every run is the same. */
static int random_below(int bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 32) % (uint64_t)bound);
}

/* Each head starts out attending to one of a position's nearest neighbours. Other weights are random. */
static float initial_weight(int parameter, int index)
{
    static const int neighbours[HEADS] = {-2, -1, 1, 2};
    if (parameter != POSITION_BIAS)
        return (float)(random_below(2001) - 1000) / (parameter == EMBEDDING ? 1000.0F : 4000.0F);
    int head = index / (LENGTH * LENGTH), query = index / LENGTH % LENGTH, key = index % LENGTH;
    return key - query == neighbours[head] ? 16 : 0;
}

static void create_model(model *m, int64_t classes)
{
    const int64_t shapes[PARAMETERS][3] = {
        [EMBEDDING] = {1, classes, WIDTH}, [MASK_TOKEN] = {1, 1, WIDTH},
        [QUERY] = {1, WIDTH, WIDTH},       [KEY] = {1, WIDTH, WIDTH},
        [VALUE] = {1, WIDTH, WIDTH},       [POSITION_BIAS] = {HEADS, LENGTH, LENGTH},
        [OUTPUT] = {1, WIDTH, classes}};
    static float numbers[MAX_CLASSES * WIDTH];
    check(xg_context_create(NULL, &m->context));
    check(xg_tensor_alloc(m->context, XG_FLOAT32, 0, NULL, &m->norm));
    for (int i = 0; i < PARAMETERS; i++) {
        for (int index = 0; index < shapes[i][0] * shapes[i][1] * shapes[i][2]; index++)
            numbers[index] = initial_weight(i, index);
        xg_tensor initial = xg_host_tensor(numbers, XG_FLOAT32, 3, shapes[i]);
        xg_tensor zero = xg_host_tensor(&(float){0}, XG_FLOAT32, 0, NULL);
        check(xg_tensor_alloc(m->context, XG_FLOAT32, 3, shapes[i], &m->weights[i]));
        check(xg_tensor_alloc(m->context, XG_FLOAT32, 3, shapes[i], &m->gradients[i]));
        check(xg_tensor_alloc(m->context, XG_FLOAT32, 3, shapes[i], &m->velocities[i]));
        check(xg_copy(m->context, &initial, &m->weights[i]));
        check(xg_copy(m->context, &zero, &m->velocities[i]));
    }
}

/* Cuts passages of unequal lengths from the text. Only a masked position has a label. */
static void draw_batch(const text *corpus, batch *b)
{
    *b = (batch){0};
    for (int passage = 0; passage < PASSAGES; passage++) {
        int length = LENGTH - random_below(LENGTH / 4), start = random_below(corpus->length - length + 1);
        for (int i = 0, at = passage * LENGTH; i < LENGTH; i++, at++) {
            b->padding[at] = i >= length;
            b->masked[at] = i < length && random_below(100) < MASKED_PERCENT;
            b->labels[at] = b->masked[at] ? corpus->tokens[start + i] : NO_LABEL;
            if (i < length)
                b->one_hot[at * corpus->classes + corpus->tokens[start + i]] = 1;
        }
    }
}

/* Expands to two arguments, a rank and its extents. */
#define SHAPE(...) (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), ((int64_t[]){__VA_ARGS__})

static xg_value *input(xg_tape *t, const void *data, xg_dtype dtype, int rank, const int64_t *shape)
{
    xg_tensor tensor = xg_host_tensor(data, dtype, rank, shape);
    return xg_tape_input(t, &tensor);
}

static const int SWAP_POSITIONS_AND_HEADS[] = {0, 2, 1, 3};

/* Returns the projection of x as one matrix for each head of each passage. */
static xg_value *project(xg_tape *t, xg_value *x, xg_value *weights)
{
    x = xg_tape_reshape(t, product(t, x, weights), SHAPE(PASSAGES, LENGTH, HEADS, HEAD_WIDTH));
    return xg_tape_reshape(t, xg_tape_permute(t, x, SWAP_POSITIONS_AND_HEADS),
                           SHAPE(-1, LENGTH, HEAD_WIDTH));
}

static xg_value *attention(xg_tape *t, xg_value *const w[PARAMETERS], xg_value *x, xg_value *padding)
{
    xg_value *queries = project(t, x, w[QUERY]), *keys = project(t, x, w[KEY]),
             *values = project(t, x, w[VALUE]);
    xg_value *scores =
        xg_tape_reshape(t, product(t, queries, transpose(t, keys)), SHAPE(PASSAGES, HEADS, LENGTH, LENGTH));
    xg_value *shares = xg_tape_masked_softmax(t, xg_tape_add(t, scores, w[POSITION_BIAS]), padding,
                                              1 / sqrt(HEAD_WIDTH), -1, NULL);
    xg_value *heads = product(t, xg_tape_reshape(t, shares, SHAPE(-1, LENGTH, LENGTH)), values);
    heads = xg_tape_reshape(t, heads, SHAPE(PASSAGES, HEADS, LENGTH, HEAD_WIDTH));
    return xg_tape_reshape(t, xg_tape_permute(t, heads, SWAP_POSITIONS_AND_HEADS),
                           SHAPE(1, POSITIONS, WIDTH));
}

/* Returns the mean loss of the masked positions. */
static xg_value *loss_of(xg_tape *t, xg_value *const w[PARAMETERS], const batch *b, int classes)
{
    xg_value *x = product(t, input(t, b->one_hot, XG_FLOAT32, SHAPE(1, POSITIONS, classes)), w[EMBEDDING]);
    x = xg_tape_masked_fill(t, x, input(t, b->masked, XG_BOOL, SHAPE(POSITIONS, 1)), w[MASK_TOKEN]);
    xg_value *padding = input(t, b->padding, XG_BOOL, SHAPE(PASSAGES, 1, 1, LENGTH));
    xg_value *logits = product(t, xg_tape_add(t, x, attention(t, w, x, padding)), w[OUTPUT]);
    xg_value *labels = input(t, b->labels, XG_INT32, SHAPE(1, POSITIONS));
    xg_loss_options options = {sizeof options, XG_LOSS_MEAN | XG_LOSS_IGNORE, .ignore = NO_LABEL};
    return xg_tape_sum(t, xg_tape_cross_entropy(t, logits, labels, -1, &options), XG_ALL_AXES);
}

/* Clips the gradients to their total norm, and descends along them. Nothing here waits for the device. */
static void update(model *m, const xg_tensor gradients[PARAMETERS])
{
    check(xg_total_norm(m->context, PARAMETERS, gradients, 2, &m->norm));
    check(xg_clip_by_norm(m->context, PARAMETERS, gradients, &m->norm, MAX_NORM, m->gradients));
    for (int i = 0; i < PARAMETERS; i++) {
        check(
            xg_scale_add(m->context, 1, &m->gradients[i], MOMENTUM, &m->velocities[i], &m->velocities[i]));
        check(
            xg_scale_add(m->context, -LEARNING_RATE, &m->velocities[i], 1, &m->weights[i], &m->weights[i]));
    }
}

/* Takes one step on a new batch, and returns the loss from before it. */
static float train_step(model *m, const text *corpus)
{
    static batch b;
    draw_batch(corpus, &b);
    xg_tape *t;
    check(xg_tape_create(m->context, &t));
    xg_value *w[PARAMETERS], *w_grad[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++)
        w[i] = xg_tape_input(t, &m->weights[i]);
    xg_value *loss = loss_of(t, w, &b, corpus->classes);
    xg_tape_gradient(t, loss, NULL, PARAMETERS, w, 0, w_grad);

    float number = 0;
    xg_tensor target = xg_host_tensor(&number, XG_FLOAT32, 0, NULL), gradients[PARAMETERS];
    /* A tape remembers its first error, so this one check covers every call above. */
    check(xg_tape_read(t, loss, &target));
    for (int i = 0; i < PARAMETERS; i++)
        gradients[i] = xg_tape_tensor(t, w_grad[i]);
    update(m, gradients);
    xg_tape_destroy(t);
    return number;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE\n", argv[0]);
        return EXIT_FAILURE;
    }
    static text corpus;
    if (!read_text(argv[1], LENGTH, &corpus))
        return EXIT_FAILURE;
    model m;
    create_model(&m, corpus.classes);
    printf("device: %s\n", xg_device_id(xg_context_device(m.context)));
    printf("learning from %s%d characters of %d kinds\n", corpus.length == MAX_TOKENS ? "the first " : "",
           corpus.length, corpus.classes);

    double first = train_step(&m, &corpus), mean = 0;
    printf("step %3d  loss %.4f\n", 0, first);
    for (int step = STEPS_PER_LINE; step <= STEPS; step += STEPS_PER_LINE) {
        mean = 0;
        for (int i = 0; i < STEPS_PER_LINE; i++)
            mean += train_step(&m, &corpus) / (double)STEPS_PER_LINE;
        printf("step %3d  loss %.4f\n", step, mean);
    }
    xg_context_destroy(m.context);

    double entropy = text_entropy(&corpus);
    printf("the loss %s, and is %s that of the best guess without context, %.4f\n",
           mean < first ? "fell" : "did not fall", mean < entropy ? "below" : "not below", entropy);
    return mean < first ? EXIT_SUCCESS : EXIT_FAILURE;
}
