/* Writes one JSON document to stdout. Pass a NULL `key` for an element of an array. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <crossgrad/crossgrad.h>

struct json {
    int depth;
    bool follows_value; /* The next value needs a comma before it. */
};

/* These start and end an object or an array, according to `bracket`. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* A NULL string is written as null, and so is a number that is not finite. */
void json_string(struct json *json, const char *key, const char *value);
void json_number(struct json *json, const char *key, double value);
void json_integer(struct json *json, const char *key, int64_t value);

/* Opens the document, with the library's version as its first member. */
struct json json_begin(void);

/* Writes the members that describe `device`, which are the same in every subcommand. */
void json_device(struct json *json, const xg_device *device);

const char *device_kind_name(const xg_device *device);

#endif
