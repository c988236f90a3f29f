/* Learns a mask token, as BERT and wav2vec 2.0 do, on the device that CROSSGRAD_BACKEND names.
 *
 * Each byte of a file becomes a one-hot row. masked_fill replaces 15% of the rows with the token, and
 * masked_select picks out those rows to be scored against the originals. The guess with the least squared
 * error gives each byte its frequency, so that is what the token must learn, through both ops' gradients.
 */
#include <crossgrad/crossgrad.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SYMBOLS = 256, MAX_POSITIONS = 1 << 16, HIDDEN_PERCENT = 15, STEPS = 25, BYTES_SHOWN = 5 };
static const float LEARNING_RATE = 0.25F, TOLERANCE = 1e-5F;

static xg_context *context;

static void check(xg_status status)
{
    if (status == XG_OK)
        return;
    fprintf(stderr, "%s\n", xg_last_error());
    exit(EXIT_FAILURE);
}

static float *zeroed_rows(int64_t rows)
{
    float *memory = calloc((size_t)rows, SYMBOLS * sizeof *memory);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

static xg_tensor on_device(const xg_tensor *host)
{
    xg_tensor tensor;
    check(xg_tensor_alloc(context, host->dtype, host->rank, host->shape, &tensor));
    check(xg_copy(context, host, &tensor));
    return tensor;
}

/* Returns a number in [0, bound). The seed is fixed, so that every run hides the same bytes. */
static int64_t random_below(int64_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((state >> 16) % (uint64_t)bound);
}

/* Reads the file into `text`, and returns the number of bytes stored. Of a file that doesn't fit it keeps a
 * uniform sample, by reservoir sampling. */
static int64_t read_text(const char *path, unsigned char text[MAX_POSITIONS])
{
    FILE *file = fopen(path, "rb");
    int64_t length = 0;
    for (int byte; file && (byte = getc(file)) != EOF; length++) {
        int64_t place = length < MAX_POSITIONS ? length : random_below(length + 1);
        if (place < MAX_POSITIONS)
            text[place] = (unsigned char)byte;
    }
    if (!file || ferror(file) || length == 0) {
        fprintf(stderr, "%s: %s\n", path, file && !ferror(file) ? "the file is empty" : strerror(errno));
        exit(EXIT_FAILURE);
    }
    fclose(file);
    if (length > MAX_POSITIONS)
        printf("%s: sampling %d of %lld bytes\n", path, MAX_POSITIONS, (long long)length);
    return length < MAX_POSITIONS ? length : MAX_POSITIONS;
}

/* Sets exactly `hidden` of the `positions` elements of `mask`, chosen at random. */
static void hide(bool *mask, int64_t positions, int64_t hidden)
{
    for (int64_t i = 0; i < positions; i++) {
        mask[i] = random_below(positions - i) < hidden;
        hidden -= mask[i];
    }
}

/* Returns the mean over rows of the squared error, and overwrites `guesses` with its gradient. */
static double score(float *guesses, const float *truth, int64_t rows)
{
    double loss = 0;
    for (int64_t i = 0; i < rows * SYMBOLS; i++) {
        float error = guesses[i] - truth[i];
        loss += (double)error * error;
        guesses[i] = 2 * error / (float)rows;
    }
    return loss / (double)rows;
}

static void train(const xg_tensor *host_x, const xg_tensor *host_mask, int64_t hidden, float token[SYMBOLS])
{
    float *truth = zeroed_rows(hidden), *guesses = zeroed_rows(hidden), token_grad[SYMBOLS] = {0};
    xg_tensor host_truth = xg_host_tensor(truth, XG_FLOAT32, 2, (int64_t[]){hidden, SYMBOLS});
    xg_tensor host_guesses = xg_host_tensor(guesses, XG_FLOAT32, 2, host_truth.shape);
    xg_tensor host_token = xg_host_tensor(token, XG_FLOAT32, 1, (int64_t[]){SYMBOLS});
    xg_tensor host_token_grad = xg_host_tensor(token_grad, XG_FLOAT32, 1, host_token.shape);

    /* The large tensors stay on the device. The library copies a host tensor for each call that uses it. */
    xg_tensor x = on_device(host_x), mask = on_device(host_mask), work;
    check(xg_tensor_alloc(context, XG_FLOAT32, x.rank, x.shape, &work));
    check(xg_masked_select(context, &x, &mask, &host_truth, NULL));

    for (int step = 0; step < STEPS; step++) {
        check(xg_masked_fill(context, &x, &mask, &host_token, &work));
        check(xg_masked_select(context, &work, &mask, &host_guesses, NULL));
        double loss = score(guesses, truth, hidden);
        check(xg_masked_select_grad(context, &mask, &host_guesses, &work, NULL));
        check(xg_masked_fill_grad(context, &mask, &work, NULL, &host_token_grad));
        for (int symbol = 0; symbol < SYMBOLS; symbol++)
            token[symbol] -= LEARNING_RATE * token_grad[symbol];
        if (step < 4 || step % 8 == 0)
            printf("step %2d  loss %.5f\n", step, loss);
    }
    free(truth);
    free(guesses);
}

static void show_likeliest(const float token[SYMBOLS], const int counts[SYMBOLS], int64_t hidden)
{
    bool shown[SYMBOLS] = {false};
    puts("byte  learned  counted");
    for (int line = 0; line < BYTES_SHOWN; line++) {
        /* Without the tolerance, rounding would order equally common bytes differently on each device. */
        int best = -1;
        for (int symbol = 0; symbol < SYMBOLS; symbol++)
            if (!shown[symbol] && (best < 0 || token[symbol] > token[best] + TOLERANCE))
                best = symbol;
        shown[best] = true;
        printf(best >= ' ' && best <= '~' ? " '%c'" : "0x%02x", best);
        printf("  %.5f  %.5f\n", token[best], counts[best] / (double)hidden);
    }
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        fprintf(stderr, "usage: %s [FILE]\n", argv[0]);
        return EXIT_FAILURE;
    }
    static unsigned char text[MAX_POSITIONS];
    static bool mask[MAX_POSITIONS];
    const char *path = argc > 1 ? argv[1] : "README.md";
    int64_t positions = read_text(path, text), hidden = (positions * HIDDEN_PERCENT + 99) / 100;
    hide(mask, positions, hidden);

    float *one_hot = zeroed_rows(positions), token[SYMBOLS] = {0};
    int counts[SYMBOLS] = {0};
    for (int64_t i = 0; i < positions; i++) {
        one_hot[i * SYMBOLS + text[i]] = 1;
        counts[text[i]] += mask[i];
    }

    check(xg_context_create(NULL, &context));
    const xg_device *device = xg_context_device(context);
    printf("device: %s (%s)\n", xg_device_id(device), xg_device_name(device));
    printf("%s: hiding %lld of %lld bytes\n", path, (long long)hidden, (long long)positions);
    xg_tensor x = xg_host_tensor(one_hot, XG_FLOAT32, 2, (int64_t[]){positions, SYMBOLS});
    xg_tensor row_mask = xg_host_tensor(mask, XG_BOOL, 2, (int64_t[]){positions, 1});
    train(&x, &row_mask, hidden, token);
    xg_context_destroy(context);
    free(one_hot);

    show_likeliest(token, counts, hidden);
    int wrong = 0;
    for (int symbol = 0; symbol < SYMBOLS; symbol++)
        wrong += !(fabs(token[symbol] - counts[symbol] / (double)hidden) <= TOLERANCE);
    printf("%d of %d learned frequencies are within %g of the counted ones\n", SYMBOLS - wrong, SYMBOLS,
           TOLERANCE);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
