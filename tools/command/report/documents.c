/* Writes the reports that programs read: JSON, and JUnit XML with one <testcase> for each op and dtype. */
#include "tools/command/json.h"
#include "tools/command/report/report.h"

static void json_counts(struct json *json, const struct cell *cell)
{
    static const char *const verdicts[] = {[PASSED] = "passed", [FAILED] = "failed", [SKIPPED] = "skipped"};
    json_string(json, "status", verdicts[cell_verdict(cell)]);
    for (int verdict = 0; verdict < VERDICTS; verdict++)
        json_integer(json, verdicts[verdict], cell->counts[verdict]);
    json_number(json, "worst", cell->worst);
    json_number(json, "seconds", cell->seconds);
}

static void json_cell(struct json *json, const struct run *run, const struct suite_report *report,
                      int group, xg_dtype dtype)
{
    const struct cell *cell = &report->cells[group][dtype];
    json_open(json, NULL, '{');
    json_string(json, "op", group_name(group));
    json_string(json, "dtype", xg_dtype_name(dtype));
    json_counts(json, cell);
    json_string(json, "skip_reason", cell->counts[SKIPPED] ? cell->skip_reason : NULL);
    json_open(json, "failures", '[');
    for (const struct failure *failure = cell->failures; failure; failure = failure->next) {
        json_open(json, NULL, '{');
        json_string(json, "case", failure->name);
        json_string(json, "message", failure->message);
        json_string(json, "operands", failure->notes);
        json_string(json, "replay", replay_command(run, xg_device_id(report->device), failure->name).text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void report_json(const struct run *run)
{
    struct json json = json_begin();
    json_integer(&json, "seed", (int64_t)run->seed);
    json_open(&json, "devices", '[');
    for (int i = 0; i < run->device_count; i++) {
        const struct suite_report *report = run->devices[i].report;
        json_open(&json, NULL, '{');
        if (report) {
            json_device(&json, report->device);
            json_string(&json, "variant", report->variant);
            json_counts(&json, &report->total);
            json_open(&json, "results", '[');
            for (int group = 0; group < GROUP_END; group++)
                for (int dtype = 0; dtype < XG_DTYPE_END; dtype++)
                    if (cell_cases(&report->cells[group][dtype]))
                        json_cell(&json, run, report, group, dtype);
            json_close(&json, ']');
        } else {
            json_string(&json, "id", run->devices[i].id);
            json_string(&json, "status", "unavailable");
            json_string(&json, "message", run->devices[i].error);
        }
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

/* Writes `markup` as it is, and then `text`, escaped for use in an element or an attribute. */
static void put_xml(FILE *file, const char *markup, const char *text)
{
    fputs(markup, file);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (strchr("<>&\"", *c) || *c > '~')
            fprintf(file, "&#%d;", *c);
        else
            fputc(*c < ' ' && *c != '\n' ? ' ' : *c, file);
    }
}

static void junit_cell(FILE *file, const struct run *run, const struct suite_report *report, int group,
                       xg_dtype dtype)
{
    const struct cell *cell = &report->cells[group][dtype];
    const char *id = xg_device_id(report->device);
    fprintf(file, "    <testcase classname=\"%s.%s\" name=\"%s\" time=\"%.3f\">", id, group_name(group),
            dtype ? xg_dtype_name(dtype) : group_name(group), cell->seconds);
    if (cell_verdict(cell) == SKIPPED) {
        put_xml(file, "<skipped message=\"", cell->skip_reason);
        fputs("\"/>", file);
    } else if (cell_verdict(cell) == FAILED) {
        fprintf(file, "<failure message=\"%d of %d cases failed\">", cell->counts[FAILED],
                cell_cases(cell));
        for (const struct failure *failure = cell->failures; failure; failure = failure->next) {
            put_xml(file, "\n", failure->name);
            put_xml(file, ": ", failure->message);
            put_xml(file, "\n", failure->notes);
            put_xml(file, "replay: ", replay_command(run, id, failure->name).text);
        }
        fputs("\n</failure>", file);
    }
    fputs("</testcase>\n", file);
}

static void junit_suite(FILE *file, const struct run *run, const struct suite_report *report)
{
    int cells[VERDICTS] = {0};
    for (int group = 0; group < GROUP_END; group++)
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++)
            cells[cell_verdict(&report->cells[group][dtype])] +=
                cell_cases(&report->cells[group][dtype]) > 0;
    fprintf(file,
            "  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" "
            "time=\"%.3f\">\n",
            xg_device_id(report->device), cells[PASSED] + cells[FAILED] + cells[SKIPPED], cells[FAILED],
            cells[SKIPPED], report->total.seconds);
    for (int group = 0; group < GROUP_END; group++)
        for (int dtype = 0; dtype < XG_DTYPE_END; dtype++)
            if (cell_cases(&report->cells[group][dtype]))
                junit_cell(file, run, report, group, dtype);
    fputs("  </testsuite>\n", file);
}

void report_junit(const struct run *run, FILE *file)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"crossgrad conformance\">\n",
          file);
    for (const struct device_run *device = run->devices; device < run->devices + run->device_count;
         device++) {
        if (device->report) {
            junit_suite(file, run, device->report);
            continue;
        }
        put_xml(file, "  <testsuite name=\"", device->id ? device->id : "");
        put_xml(file,
                "\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\">\n"
                "    <testcase classname=\"device\" name=\"start\"><error message=\"",
                device->error);
        fputs("\"/></testcase>\n  </testsuite>\n", file);
    }
    fputs("</testsuites>\n", file);
}
