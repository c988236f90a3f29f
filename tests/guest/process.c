/* The host's process: fork, exit, unloading, and the state that is the app's alone. */
#include "tests/guest/workload.h"
#include "tests/unit/support.h"

#include <dlfcn.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const devices[] = {"cpu", "opencl", "cuda"};

static xg_context *context;
static uint64_t expected;

static void open_threaded_cpu(void)
{
    context = open_context((xg_context_options){.device = "cpu", .threads = 3});
    expected = workload_digest(context, MANY_ROWS);
    ck_assert_uint_ne(expected, 0);
}

static void assert_child_succeeds(bool (*body)(void))
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(300);
        _exit(body() ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static bool old_and_new_contexts_work(void)
{
    xg_context *fresh;
    return workload_digest(context, MANY_ROWS) == expected &&
           xg_context_create(&(xg_context_options){sizeof(xg_context_options), .device = "cpu"}, &fresh) ==
               XG_OK &&
           workload_digest(fresh, MANY_ROWS) == expected;
}

static atomic_bool stop;

static void *keep_busy(void *wrong)
{
    while (!stop)
        *(int *)wrong += workload_digest(context, MANY_ROWS) != expected;
    return NULL;
}

START_TEST(a_fork_while_another_thread_is_inside)
{
    open_threaded_cpu();
    assert_child_succeeds(old_and_new_contexts_work);
    int wrong = 0;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_busy, &wrong), 0);
    for (int round = 0; round < 3; round++)
        assert_child_succeeds(old_and_new_contexts_work);
    stop = true;
    pthread_join(thread, NULL);
    ck_assert_int_eq(wrong, 0);
    xg_context_destroy(context);
}
END_TEST

/* A log callback that is entered before a fork begins, and goes on while the fork waits for it. */
typedef struct callback {
    enum { USES_OLDER, USES_NEWER, CREATES_ANOTHER, FORKS, ACTION_COUNT } action;
    xg_context *older, *newer;
    atomic_bool entered, succeeded;
} callback;

static bool do_nothing(void)
{
    return true;
}

static void act_in_callback(void *user, xg_log_level level, const char *message)
{
    (void)level;
    (void)message;
    callback *state = user;
    state->entered = true;
    usleep(20000);
    xg_context *other = state->action == USES_OLDER ? state->older : state->newer;
    if (state->action == FORKS)
        assert_child_succeeds(do_nothing);
    if (state->action == CREATES_ANOTHER)
        other = open_device("cpu");
    state->succeeded = xg_synchronize(other) == XG_OK;
    if (state->action == CREATES_ANOTHER)
        xg_context_destroy(other);
}

static void *keep_failing(void *logging)
{
    do
        xg_softmax(logging, NULL, 0, NULL);
    while (!stop);
    return NULL;
}

START_TEST(a_fork_while_a_callback_is_running)
{
    alarm(60);
    open_threaded_cpu();
    callback state = {.action = _i, .older = context};
    xg_context *logging =
        open_context((xg_context_options){.device = "cpu", .log = act_in_callback, .log_user = &state});
    state.newer = open_device("cpu");
    stop = state.action == FORKS;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_failing, logging), 0);
    while (!state.entered)
        usleep(100);
    if (state.action != FORKS)
        assert_child_succeeds(old_and_new_contexts_work);
    stop = true;
    pthread_join(thread, NULL);
    ck_assert(state.succeeded);
    xg_context_destroy(state.newer);
    xg_context_destroy(logging);
    xg_context_destroy(context);
}
END_TEST

static bool the_accelerator_is_refused(void)
{
    xg_context_options options = {sizeof options, .device = xg_device_id(xg_context_device(context))};
    xg_context *fresh;
    bool refused = xg_synchronize(context) == XG_ERROR_UNAVAILABLE && strstr(xg_last_error(), "fork") &&
                   xg_context_create(&options, &fresh) == XG_ERROR_UNAVAILABLE &&
                   strstr(xg_last_error(), "fork");
    xg_context_destroy(context);
    return refused && xg_context_create(NULL, &fresh) == XG_OK && workload_digest(fresh, FEW_ROWS) != 0;
}

START_TEST(an_inherited_accelerator_says_so)
{
    context = _i ? open_or_skip(devices[_i]) : open_mock((xg_context_options){0});
    assert_child_succeeds(the_accelerator_is_refused);
    assert_ok(xg_synchronize(context));
    xg_context_destroy(context);
}
END_TEST

static void work_at_exit(void)
{
    if (!old_and_new_contexts_work())
        _exit(EXIT_FAILURE);
    _exit(3);
}

START_TEST(calls_work_from_an_exit_handler)
{
    ck_assert_int_eq(atexit(work_at_exit), 0);
    open_threaded_cpu();
    exit(EXIT_SUCCESS);
}
END_TEST

START_TEST(exit_with_work_queued)
{
    static xg_tensor x;
    context = open_or_skip(devices[_i]);
    xg_tensor one = xg_host_tensor(&(float){1}, XG_FLOAT32, 0, NULL);
    assert_ok(xg_tensor_alloc(context, XG_FLOAT32, SHAPE(1 << 20), &x));
    /* A driver that is still compiling when the process exits may crash, with or without crossgrad. */
    assert_ok(xg_copy(context, &one, &x));
    assert_ok(xg_synchronize(context));
    for (int i = 0; i < 50; i++)
        assert_ok(xg_copy(context, &one, &x));
    exit(3);
}
END_TEST

static pthread_barrier_t meeting;

static void *use_and_outlive(void *library)
{
    __typeof__(&xg_context_create) create;
    __typeof__(&xg_context_destroy) destroy;
    __typeof__(&xg_softmax) softmax;
    *(void **)&create = dlsym(library, "xg_context_create");
    *(void **)&destroy = dlsym(library, "xg_context_destroy");
    *(void **)&softmax = dlsym(library, "xg_softmax");
    static float numbers[1 << 20];
    xg_tensor x = VECTOR(numbers, XG_FLOAT32);
    xg_context *own;
    bool worked =
        create(&(xg_context_options){sizeof(xg_context_options), "cpu", .threads = 3}, &own) == XG_OK &&
        softmax(own, &x, 0, &x) == XG_OK && softmax(own, &x, 1, &x) != XG_OK;
    destroy(own);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return worked ? library : NULL;
}

START_TEST(threads_outlive_a_dlclose)
{
    void *library = dlopen(SHARED_LIBRARY, RTLD_NOW), *result;
    ck_assert_ptr_nonnull(library);
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, use_and_outlive, library), 0);
    pthread_barrier_wait(&meeting);
    ck_assert_int_eq(dlclose(library), 0);
    ck_assert_msg(dlopen(SHARED_LIBRARY, RTLD_NOW | RTLD_NOLOAD), "the pool's code was unmapped under it");
    assert_child_succeeds(do_nothing);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, &result);
    ck_assert_ptr_nonnull(result);
}
END_TEST

START_TEST(the_floating_point_mode_is_neither_used_nor_changed)
{
    context =
        open_context((xg_context_options){.device = "cpu", .threads = 3, .kernels = XG_KERNELS_FUSED + _i});
    workload work = workload_create(MANY_ROWS);
    expected = workload_digest(context, MANY_ROWS);
    fenv_t standard, before, after;
    fegetenv(&standard);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
#ifdef __x86_64__
    enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40, STICKY_FLAGS = 0x3F };
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
#endif
    fegetenv(&before);
    xg_status status = workload_run(&work, context);
    fegetenv(&after);
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetenv(&standard);
    assert_ok(status);
    ck_assert_uint_eq(work.digest, expected);
#ifdef __x86_64__
    ck_assert_uint_eq(after.__mxcsr & ~STICKY_FLAGS, before.__mxcsr & ~STICKY_FLAGS);
#endif
    workload_destroy(&work);
    xg_context_destroy(context);
}
END_TEST

START_TEST(signals_stay_the_apps)
{
    static struct sigaction before[NSIG], after[NSIG];
    sigset_t blocked;
    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, NULL, &before[number]);
    open_threaded_cpu();
    for (int number = 1; number < SIGRTMIN; number++) {
        sigaction(number, NULL, &after[number]);
        ck_assert(before[number].sa_handler == after[number].sa_handler);
    }
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    ck_assert(!sigismember(&blocked, SIGUSR1));

    /* With the app's only thread blocking it, a signal stays pending, or else it ends the process. */
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    kill(getpid(), SIGUSR1);
    ck_assert_uint_eq(workload_digest(context, MANY_ROWS), expected);
    ck_assert_int_eq(sigwaitinfo(&blocked, NULL), SIGUSR1);
    xg_context_destroy(context);
}
END_TEST

START_TEST(a_decimal_comma_changes_nothing)
{
    if (!setlocale(LC_ALL, "de_DE"))
        skip_test("there is no de_DE locale");
    /* The comma comes first, so that it is in force when the kernels are built. */
    context = open_or_skip(devices[_i]);
    expected = workload_digest(context, FEW_ROWS);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
    ck_assert(expected != 0 && workload_digest(context, FEW_ROWS) == expected);
    xg_context_destroy(context);
}
END_TEST

/* Operands that disagree on the inner axis get buffers on the stack, and sums and selections add theirs. */
static bool work_across_layouts(void)
{
    static float x[300 * 400], y[300 * 400], total;
    static bool flags[300 * 400] = {true};
    int64_t selected;
    xg_tensor across = xg_host_tensor(x, XG_FLOAT32, SHAPE(400, 300)),
              out = xg_host_tensor(y, XG_FLOAT32, SHAPE(300, 400));
    xg_tensor mask = xg_host_tensor(flags, XG_BOOL, SHAPE(300, 400)),
              sum = xg_host_tensor(&total, XG_FLOAT32, 0, NULL);
    xg_tensor count = xg_host_tensor(&selected, XG_INT64, 0, NULL);
    across = xg_tensor_permute(&across, (int[]){1, 0});
    xg_tensor added = out;
    added.flags = XG_TENSOR_ACCUMULATE;
    return xg_masked_fill_grad(context, &mask, &across, &added, &sum) == XG_OK &&
           xg_masked_select(context, &across, &mask, &out, &count) == XG_OK &&
           xg_masked_scatter(context, &across, &mask, &across, &out, &count) == XG_OK &&
           xg_p_norm_grad(context, &across, NULL, &sum, 1.5, XG_ALL_AXES, &added) == XG_OK &&
           xg_logcumsumexp_grad(context, &across, &across, 1, 0, &added) == XG_OK;
}

static void *work_on_a_small_stack(void *kernels)
{
    xg_context_options options = {sizeof options, "cpu", .threads = 1,
                                  .kernels = *(xg_kernel_choice *)kernels};
    if (xg_context_create(&options, &context) == XG_OK && work_across_layouts())
        expected = workload_digest(context, MANY_ROWS);
    return NULL;
}

START_TEST(a_small_stack_is_enough)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
    pthread_attr_setguardsize(&attributes, 1 << 20);
    xg_kernel_choice kernels = XG_KERNELS_FUSED + _i;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, &attributes, work_on_a_small_stack, &kernels), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_uint_ne(expected, 0);
    xg_context_destroy(context);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fork_while_another_thread_is_inside);
    tcase_add_loop_test(tests, a_fork_while_a_callback_is_running, 0, ACTION_COUNT);
    tcase_add_loop_test(tests, an_inherited_accelerator_says_so, 0, COUNT_OF(devices));
    tcase_add_exit_test(tests, calls_work_from_an_exit_handler, 3);
    tcase_add_loop_exit_test(tests, exit_with_work_queued, 3, 0, COUNT_OF(devices));
    tcase_add_test(tests, threads_outlive_a_dlclose);
    tcase_add_loop_test(tests, the_floating_point_mode_is_neither_used_nor_changed, 0, 2);
    tcase_add_test(tests, signals_stay_the_apps);
    tcase_add_loop_test(tests, a_decimal_comma_changes_nothing, 0, COUNT_OF(devices));
    tcase_add_loop_test(tests, a_small_stack_is_enough, 0, 2);
}
