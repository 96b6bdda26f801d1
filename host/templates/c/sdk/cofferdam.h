// Write cofferdam tools in C: a struct of arguments, its claims and a function.

#ifndef COFFERDAM_H
#define COFFERDAM_H

#include <stdbool.h>
#include <stddef.h>

enum cd_type { CD_STRING, CD_INTEGER, CD_NUMBER, CD_BOOLEAN };

// One argument. Write it with CD_REQUIRED or CD_OPTIONAL.
struct cd_field {
    const char *name;
    const char *description;
    enum cd_type type;
    size_t offset;
    bool required;
};

// Describes a member of the arguments' struct: a const char *, long long, double or bool.
// An optional argument that was left out is zero.
#define CD_REQUIRED(args, member, description) CD_FIELD(args, member, description, true)
#define CD_OPTIONAL(args, member, description) CD_FIELD(args, member, description, false)
#define CD_FIELD(args, member, description, required)                                              \
    {#member, description,                                                                         \
     _Generic(((args *)0)->member, const char *: CD_STRING, long long: CD_INTEGER,                 \
              double: CD_NUMBER, bool: CD_BOOLEAN),                                                \
     offsetof(args, member), required}

struct cd_tool {
    const char *name;
    const char *description;
    // The tool never changes anything. The host holds it to that.
    bool read_only;
    // The model must see the text exactly, so it is never shortened.
    bool verbatim;
    // The size of the arguments' struct, and its members, ending with {0}.
    size_t size;
    const struct cd_field *fields;
    // Calls cd_claim for everything that this call will touch. Returns true, or cd_fail(...).
    bool (*claims)(const void *args);
    // Does the work and calls cd_print. Returns true, or cd_fail(...).
    bool (*call)(const void *args);
};

// The plugin defines this list of its tools, ending with {0}.
extern const struct cd_tool cd_tools[];

// Numbered as the cases of `claim` in wit/types.wit, which documents them.
enum cd_access { CD_READ, CD_WRITE, CD_READ_TREE, CD_WRITE_TREE };

void cd_claim(enum cd_access access, const char *path);

// Adds to the text that the model sees.
__attribute__((format(printf, 1, 2))) void cd_print(const char *format, ...);

// Replaces that text with an error message, and returns false.
__attribute__((format(printf, 1, 2))) bool cd_fail(const char *format, ...);

// Returns one of the user's settings for this plugin, or NULL.
const char *cd_setting(const char *key);

#endif
