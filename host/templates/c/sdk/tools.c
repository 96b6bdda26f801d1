// Exports the tools in cd_tools. An instance serves one call, so its state is static.

#include <string.h>

#include "internal.h"

#ifdef CD_TOOL
static exports_cofferdam_plugin_tool_list_claim_t claims;

void cd_claim(enum cd_access access, const char *target) {
    static const uint8_t tags[] = {
        [CD_READ] = COFFERDAM_PLUGIN_TYPES_CLAIM_READ,
        [CD_WRITE] = COFFERDAM_PLUGIN_TYPES_CLAIM_WRITE,
        [CD_READ_TREE] = COFFERDAM_PLUGIN_TYPES_CLAIM_READ_TREE,
        [CD_WRITE_TREE] = COFFERDAM_PLUGIN_TYPES_CLAIM_WRITE_TREE,
        [CD_NET_READ] = COFFERDAM_PLUGIN_TYPES_CLAIM_NET_READ,
        [CD_NET_WRITE] = COFFERDAM_PLUGIN_TYPES_CLAIM_NET_WRITE,
        [CD_STATE_READ] = COFFERDAM_PLUGIN_TYPES_CLAIM_STATE_READ,
        [CD_STATE_WRITE] = COFFERDAM_PLUGIN_TYPES_CLAIM_STATE_WRITE,
        [CD_RUN] = COFFERDAM_PLUGIN_TYPES_CLAIM_RUN,
        [CD_RUN_READ_ONLY] = COFFERDAM_PLUGIN_TYPES_CLAIM_RUN,
        [CD_EXCLUSIVE] = COFFERDAM_PLUGIN_TYPES_CLAIM_EXCLUSIVE,
    };
    claims.ptr = cd_resize(claims.ptr, (claims.len + 1) * sizeof *claims.ptr);
    // `val` is a union and `line` is the first member of `run`, so this also sets a path or a host.
    claims.ptr[claims.len++] = (cofferdam_plugin_types_claim_t){
        .tag = tags[access],
        .val.run = {.line = cd_string(target ? target : ""), .read_only = access == CD_RUN_READ_ONLY},
    };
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

void exports_cofferdam_plugin_tool_describe(exports_cofferdam_plugin_tool_list_spec_t *specs) {
    for (specs->len = 0; cd_tools[specs->len].name;) specs->len++;
    specs->ptr = cd_resize(NULL, specs->len * sizeof *specs->ptr);
    for (size_t i = 0; i < specs->len; i++) {
        const struct cd_tool *tool = &cd_tools[i];
        cd_print_schema(tool->fields);
        specs->ptr[i] = (exports_cofferdam_plugin_tool_spec_t){
            cd_string(tool->name), cd_string(tool->description), cd_take_string(), tool->read_only};
    }
}

bool exports_cofferdam_plugin_tool_claims(bindings_string_t *name, bindings_string_t *json,
                                          exports_cofferdam_plugin_tool_list_claim_t *claimed, bindings_string_t *error) {
    void *args;
    const struct cd_tool *tool = prepare(cd_text(*name), cd_text(*json), &args);
    bool succeeded = tool && tool->claims(args);
    *claimed = claims;
    *error = cd_take_string();
    return succeeded;
}

bool exports_cofferdam_plugin_tool_call(bindings_string_t *name, bindings_string_t *json,
                                        exports_cofferdam_plugin_tool_output_t *output, bindings_string_t *error) {
    void *args;
    const struct cd_tool *tool = prepare(cd_text(*name), cd_text(*json), &args);
    if (!tool || !tool->call(args)) {
        *error = cd_take_string();
        return false;
    }
    *output = (exports_cofferdam_plugin_tool_output_t){
        .body = {.tag = EXPORTS_COFFERDAM_PLUGIN_TOOL_BODY_TEXT, .val.text = cd_take_string()},
        .verbatim = tool->verbatim,
    };
    return true;
}
#endif
