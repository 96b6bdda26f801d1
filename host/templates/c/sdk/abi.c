// Lays out the values of wit/ as the component model's canonical ABI expects them.

#include <stdint.h>
#include <string.h>

#include "internal.h"

// The attributes are known only to a compiler for WebAssembly; others can still check this file.
#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#else
#define EXPORT(name)
#define IMPORT(module, name)
#endif
#define EXPORT_TOOL(name) EXPORT("cofferdam:plugin/tool@0.1.2#" name)

struct slice {
    const void *data;
    size_t length;
};

struct spec {
    struct slice name, description, schema;
    bool read_only;
};

struct claim {
    uint8_t tag;
    struct slice path;
    bool command_flags[3];
};

struct output {
    uint8_t body_tag;
    struct slice text;
    bool is_error;
    uint32_t exit_code[2], continuation[8];
    bool verbatim;
};

struct optional_text {
    bool found;
    struct slice text;
};

#ifdef __wasm__
_Static_assert(sizeof(struct spec) == 28 && sizeof(struct claim) == 16 && sizeof(struct output) == 60,
               "the layout differs from the canonical ABI");
#endif

// An instance serves one call, so its state is static and its memory is never freed.
static struct result {
    bool failed;
    union {
        struct slice error, claims;
        struct output output;
    };
} result;
static struct claim *claims;
static size_t claim_count;

static struct slice take_text(void) {
    struct slice text;
    text.data = cd_take_text(&text.length);
    return text;
}

static struct slice text_of(const char *text) {
    cd_print("%s", text);
    return take_text();
}

static struct result *failure(void) {
    result = (struct result){.failed = true, .error = take_text()};
    return &result;
}

// Finds a tool and reads its arguments, or fails and returns NULL.
static const struct cd_tool *prepare(const char *name, char *json, void **args) {
    for (const struct cd_tool *tool = cd_tools; tool->name; tool++) {
        if (strcmp(tool->name, name) != 0) continue;
        *args = memset(cd_resize(NULL, tool->size), 0, tool->size);
        return cd_parse(json, tool->fields, *args) ? tool : NULL;
    }
    cd_fail("this plugin has no tool `%s`", name);
    return NULL;
}

EXPORT("cabi_realloc") void *cd_realloc(void *old, size_t old_size, size_t align, size_t size) {
    // malloc aligns for every type of the contract.
    (void)old_size, (void)align;
    return cd_resize(old, size);
}

EXPORT_TOOL("describe") struct slice *cd_export_describe(void) {
    static struct slice list;
    while (cd_tools[list.length].name) list.length++;
    struct spec *specs = cd_resize(NULL, list.length * sizeof *specs);
    for (size_t i = 0; i < list.length; i++) {
        specs[i].name = text_of(cd_tools[i].name);
        specs[i].description = text_of(cd_tools[i].description);
        cd_print_schema(cd_tools[i].fields);
        specs[i].schema = take_text();
        specs[i].read_only = cd_tools[i].read_only;
    }
    list.data = specs;
    return &list;
}

EXPORT_TOOL("claims")
struct result *cd_export_claims(const char *name, size_t name_length, const char *json, size_t json_length) {
    void *args;
    const struct cd_tool *tool = prepare(cd_copy(name, name_length), cd_copy(json, json_length), &args);
    if (!tool || !tool->claims(args)) return failure();
    result = (struct result){.claims = {claims, claim_count}};
    return &result;
}

EXPORT_TOOL("call")
struct result *cd_export_call(const char *name, size_t name_length, const char *json, size_t json_length) {
    void *args;
    const struct cd_tool *tool = prepare(cd_copy(name, name_length), cd_copy(json, json_length), &args);
    if (!tool || !tool->call(args)) return failure();
    result = (struct result){.output = {.text = take_text(), .verbatim = tool->verbatim}};
    return &result;
}

void cd_claim(enum cd_access access, const char *path) {
    size_t length = strlen(path);
    claims = cd_resize(claims, (claim_count + 1) * sizeof *claims);
    claims[claim_count++] = (struct claim){.tag = (uint8_t)access, .path = {cd_copy(path, length), length}};
}

IMPORT("cofferdam:plugin/settings@0.1.2", "get")
void cd_import_setting(const char *key, size_t length, struct optional_text *value);

const char *cd_setting(const char *key) {
    struct optional_text value;
    cd_import_setting(key, strlen(key), &value);
    return value.found ? cd_copy(value.text.data, value.text.length) : NULL;
}
