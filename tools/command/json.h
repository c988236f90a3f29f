/* Writes one JSON document to stdout. A key is NULL inside an array, and for the document itself. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <crossgrad/crossgrad.h>

struct json {
    int depth;
    bool follows_value;
};

/* bracket is one of {[ and of }]. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL, and a number that is not finite, are written as null. */
void json_string(struct json *json, const char *key, const char *value);
void json_number(struct json *json, const char *key, double value);
void json_integer(struct json *json, const char *key, int64_t value);

/* Opens the document, with the library's version as its first member. */
struct json json_begin(void);

/* The members that describe a device, in every subcommand. */
void json_device(struct json *json, const xg_device *device);

const char *device_kind_name(const xg_device *device);

#endif
