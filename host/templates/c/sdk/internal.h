// What the SDK's own files share.

#ifndef COFFERDAM_INTERNAL_H
#define COFFERDAM_INTERNAL_H

#include "bindings.h"
#include "cofferdam.h"

// Like realloc, but never returns NULL.
void *cd_resize(void *memory, size_t size);

// Copies bytes and ends them with a NUL.
char *cd_copy(const char *bytes, size_t length);

// What was printed, for the host to keep.
bindings_string_t cd_take_string(void);

// A copy of a text as valid UTF-8, for the host. It leaves what was printed alone.
bindings_string_t cd_string(const char *text);

// A copy of the host's text that ends with a NUL.
char *cd_text(bindings_string_t text);

// Prints the JSON Schema of a tool's arguments.
void cd_print_schema(const struct cd_field *fields);

// Fills `args` from a JSON object. Its strings point into `json`, which is overwritten.
bool cd_parse(char *json, const struct cd_field *fields, void *args);

#endif
