/* Prints the report that people read: the failures, and then a matrix of ops by dtypes. */
#include "tools/command/report/report.h"

enum { NAME_WIDTH = 19 };

static void print_failure(const struct run *run, const char *device, const struct failure *failure)
{
    printf("FAILED %s: %s\n", failure->name, failure->message);
    for (const char *line = failure->notes; *line;) {
        int length = (int)strcspn(line, "\n");
        printf("    %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
    printf("    replay: %s\n\n", replay_command(run, device, failure->name).text);
}

/* A failure without notes did not get as far as its operands. Its cause, such as a missing dtype, is likely
 * to fail many cells, and is shown only for the first. */
static bool repeats_a_cause(const struct suite_report *report, const struct failure *failure)
{
    for (int group = 0; group < GROUP_END && !*failure->notes; group++)
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++)
            for (const struct failure *other = report->cells[group][dtype].failures; other;
                 other = other->next)
                if (strcmp(other->message, failure->message) == 0)
                    return other != failure;
    return false;
}

static const char *cell_text(const struct cell *cell)
{
    static const char *const texts[] = {[PASSED] = "ok", [FAILED] = "FAIL", [SKIPPED] = "skip"};
    return cell_cases(cell) ? texts[cell_verdict(cell)] : "-";
}

/* Prints the row of `group`, with a column for each dtype in the set `columns`. */
static void print_row(const struct suite_report *report, int group, uint64_t columns)
{
    const struct cell *cells = report->cells[group];
    int cases = 0;
    double worst = 0;
    for (int dtype = 0; dtype < XG_DTYPE_END; dtype++) {
        cases += cell_cases(&cells[dtype]);
        worst = fmax(worst, cells[dtype].worst);
    }
    if (cases == 0)
        return;
    printf("%-*s", NAME_WIDTH, group_name(group));
    if (cell_cases(&cells[0])) {
        printf(" %4s\n", cell_text(&cells[0]));
        return;
    }
    for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
        if (columns & BIT(dtype))
            printf(" %*s", (int)strlen(xg_dtype_name(dtype)), cell_text(&cells[dtype]));
    printf(" %5.2g\n", worst < 0.005 ? 0 : round(worst * 100) / 100);
}

/* Prints each distinct reason for a skip, with the number of cases that it applied to. There is at most one
 * for each dtype, and one for a missing kernel. */
static void print_skips(const struct suite_report *report)
{
    struct {
        const char *reason;
        int cases;
    } skips[XG_DTYPE_END] = {0};
    for (int group = 0; group < GROUP_END; group++) {
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++) {
            const struct cell *cell = &report->cells[group][dtype];
            if (!cell->counts[SKIPPED])
                continue;
            int i = 0;
            while (i < COUNT_OF(skips) - 1 && skips[i].reason &&
                   strcmp(skips[i].reason, cell->skip_reason) != 0)
                i++;
            skips[i].reason = cell->skip_reason;
            skips[i].cases += cell->counts[SKIPPED];
        }
    }
    for (int i = 0; i < COUNT_OF(skips) && skips[i].reason; i++)
        printf("%d skipped: %s\n", skips[i].cases, skips[i].reason);
}

void report_text(const struct run *run, const struct suite_report *report)
{
    const char *id = xg_device_id(report->device);
    uint64_t columns = 0;
    for (int group = 0; group < GROUP_END; group++) {
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++) {
            const struct cell *cell = &report->cells[group][dtype];
            columns |= dtype && cell_cases(cell) ? BIT(dtype) : 0;
            for (const struct failure *failure = cell->failures; failure; failure = failure->next)
                if (!repeats_a_cause(report, failure))
                    print_failure(run, id, failure);
        }
    }

    printf("%s: %s%s%s\n", id, xg_device_name(report->device), *report->variant ? ", " : "",
           report->variant);
    if (columns) {
        printf("%*s", NAME_WIDTH, "");
        for (xg_dtype dtype = 1; dtype < XG_DTYPE_END; dtype++)
            if (columns & BIT(dtype))
                printf(" %s", xg_dtype_name(dtype));
        puts(" worst");
    }
    for (int group = 0; group < GROUP_END; group++)
        print_row(report, group, columns);
    print_skips(report);
    const struct cell *total = &report->total;
    printf("%s: %d passed, %d failed, %d skipped in %.1f s; the worst error is %.2f of its bound\n", id,
           total->counts[PASSED], total->counts[FAILED], total->counts[SKIPPED], total->seconds,
           total->worst);
    fflush(stdout);
}
