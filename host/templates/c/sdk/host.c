// The host's services, with C's strings.

#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

// The generated code is compiled as a part of this file. Only a compiler for WebAssembly knows its attributes.
#ifdef __wasm__
#include "bindings.c"

// The generated code refers to an object file with the WIT, which `plugin build` adds afterwards.
void __component_type_object_force_link_bindings(void) {}
#endif

// The instance ends without calling exit, so nothing would flush a buffered stdout.
__attribute__((constructor)) static void print_at_once(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
}

const char *cd_setting(const char *key) {
    bindings_string_t name = cd_string(key), value;
    return cofferdam_plugin_settings_get(&name, &value) ? cd_text(value) : NULL;
}

void cd_log(const char *text) {
    bindings_string_t line = cd_string(text);
    cofferdam_plugin_log_write(&line);
    bindings_string_free(&line);
}

#ifndef CD_TRANSFORMER
bool cd_complete(const char *instructions, const char *prompt, unsigned max_tokens, const char **answer) {
    bindings_string_t rules = cd_string(instructions), question = cd_string(prompt), reply, error;
    if (!cofferdam_plugin_model_complete(&rules, &question, max_tokens, &reply, &error)) {
        return cd_fail("%s", cd_text(error));
    }
    *answer = cd_text(reply);
    return true;
}
#endif

#ifdef CD_TOOL
static bindings_list_u8_t lend(struct cd_bytes bytes) {
    return (bindings_list_u8_t){(uint8_t *)bytes.data, bytes.length};
}

static struct cd_bytes take(bindings_list_u8_t bytes) {
    struct cd_bytes copy = {cd_copy((const char *)bytes.ptr, bytes.len), bytes.len};
    bindings_list_u8_free(&bytes);
    return copy;
}

bool cd_request(const char *method, const char *url, const struct cd_header *headers,
                struct cd_bytes body, struct cd_response *response) {
    cofferdam_plugin_http_list_header_t sent = {0};
    for (; headers && headers->name; headers++) {
        sent.ptr = cd_resize(sent.ptr, (sent.len + 1) * sizeof *sent.ptr);
        sent.ptr[sent.len++] = (cofferdam_plugin_http_header_t){cd_string(headers->name), cd_string(headers->value)};
    }
    bindings_string_t verb = cd_string(method), address = cd_string(url), error;
    bindings_list_u8_t content = lend(body);
    cofferdam_plugin_http_response_t answer;
    if (!cofferdam_plugin_http_send(&verb, &address, &sent, &content, &answer, &error)) {
        return cd_fail("%s", cd_text(error));
    }
    struct cd_header *received = cd_resize(NULL, (answer.headers.len + 1) * sizeof *received);
    for (size_t i = 0; i < answer.headers.len; i++) {
        received[i] = (struct cd_header){cd_text(answer.headers.ptr[i].name), cd_text(answer.headers.ptr[i].value)};
    }
    received[answer.headers.len] = (struct cd_header){0};
    *response = (struct cd_response){answer.status, received, take(answer.body)};
    return true;
}

bool cd_state_get(const char *key, struct cd_bytes *value) {
    bindings_string_t name = cd_string(key), error;
    bindings_option_list_u8_t found;
    if (!cofferdam_plugin_state_get(&name, &found, &error)) return cd_fail("%s", cd_text(error));
    *value = found.is_some ? take(found.val) : (struct cd_bytes){0};
    return true;
}

bool cd_state_set(const char *key, struct cd_bytes value) {
    bindings_string_t name = cd_string(key), error;
    bindings_list_u8_t content = lend(value);
    return cofferdam_plugin_state_set(&name, &content, &error) || cd_fail("%s", cd_text(error));
}

bool cd_state_delete(const char *key) {
    bindings_string_t name = cd_string(key), error;
    return cofferdam_plugin_state_delete(&name, &error) || cd_fail("%s", cd_text(error));
}

bool cd_run(const char *line, const char **output, int *exit_code) {
    bindings_string_t command = cd_string(line), text, error;
    cofferdam_plugin_process_finished_t finished;
    if (!cofferdam_plugin_process_run(&command, NULL, &finished, &error)) return cd_fail("%s", cd_text(error));
    cofferdam_plugin_types_method_spool_head(cofferdam_plugin_types_borrow_spool(finished.output), UINT32_MAX, &text);
    cofferdam_plugin_types_spool_drop_own(finished.output);
    *output = cd_text(text);
    *exit_code = finished.exit_code.is_some ? finished.exit_code.val : -1;
    return true;
}
#endif
