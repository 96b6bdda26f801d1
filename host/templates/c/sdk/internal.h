// What the SDK's own files share.

#ifndef COFFERDAM_INTERNAL_H
#define COFFERDAM_INTERNAL_H

#include "cofferdam.h"

// Like realloc, but never returns NULL.
void *cd_resize(void *memory, size_t size);

// Copies bytes and ends them with a NUL.
char *cd_copy(const char *bytes, size_t length);

// Returns what was printed, as valid UTF-8, and starts a new text.
const char *cd_take_text(size_t *length);

// Prints the JSON Schema of a tool's arguments.
void cd_print_schema(const struct cd_field *fields);

// Fills `args` from a JSON object. Its strings point into `json`, which is overwritten.
bool cd_parse(char *json, const struct cd_field *fields, void *args);

#endif
