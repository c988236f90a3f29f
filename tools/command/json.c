#include "tools/command/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Drivers report names in no known encoding, so a byte outside ASCII is taken to be Latin-1. */
static void put_string(const char *text)
{
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\')
            printf("\\%c", *c);
        else if (*c < ' ' || *c > '~')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    }
    putchar('"');
}

static void start_value(struct json *json, const char *key)
{
    if (json->depth > 0)
        printf("%s\n%*s", json->follows_value ? "," : "", 2 * json->depth, "");
    if (key)
        printf("\"%s\": ", key);
    json->follows_value = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    start_value(json, key);
    putchar(bracket);
    json->depth++;
    json->follows_value = false;
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->follows_value)
        printf("\n%*s", 2 * json->depth, "");
    printf("%c%s", bracket, json->depth > 0 ? "" : "\n");
    json->follows_value = true;
}

void json_string(struct json *json, const char *key, const char *value)
{
    start_value(json, key);
    if (value)
        put_string(value);
    else
        fputs("null", stdout);
}

void json_number(struct json *json, const char *key, double value)
{
    start_value(json, key);
    if (isfinite(value))
        printf("%.6g", value);
    else
        fputs("null", stdout);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    start_value(json, key);
    printf("%" PRId64, value);
}

struct json json_begin(void)
{
    struct json json = {0};
    json_open(&json, NULL, '{');
    json_string(&json, "version", xg_version());
    return json;
}

const char *device_kind_name(const xg_device *device)
{
    xg_device_type kind = xg_device_kind(device);
    return kind == XG_DEVICE_CPU ? "cpu" : kind == XG_DEVICE_GPU ? "gpu" : "accelerator";
}

void json_device(struct json *json, const xg_device *device)
{
    json_string(json, "id", xg_device_id(device));
    json_string(json, "backend", xg_device_backend(device));
    json_string(json, "name", xg_device_name(device));
    json_string(json, "kind", device_kind_name(device));
    json_integer(json, "memory", (int64_t)xg_device_memory(device));
    json_string(json, "driver", xg_device_driver(device));
}
