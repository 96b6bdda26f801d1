// Write cofferdam plugins in C. `kind` in plugin.toml says which of the three parts below the plugin defines.

#ifndef COFFERDAM_H
#define COFFERDAM_H

#include <stdbool.h>
#include <stddef.h>

// ---- Tools: a struct of arguments, its claims and a function.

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
    // The tool never changes anything. The host enforces this.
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

// wit/types.wit documents these.
enum cd_access {
    CD_READ, CD_WRITE, CD_READ_TREE, CD_WRITE_TREE, CD_NET_READ, CD_NET_WRITE,
    CD_STATE_READ, CD_STATE_WRITE, CD_RUN, CD_RUN_READ_ONLY, CD_EXCLUSIVE,
};

// `target` is a path, a host or a command line. The other claims take NULL.
void cd_claim(enum cd_access access, const char *target);

// These need a claim. Each returns true, or calls cd_fail with the cause and returns false.

// Bytes, followed by a NUL that `length` does not count.
struct cd_bytes {
    const char *data;
    size_t length;
};

struct cd_header {
    const char *name, *value;
};

struct cd_response {
    int status;
    // Ends with {0}. Names are in lower case.
    const struct cd_header *headers;
    struct cd_bytes body;
};

// `headers` ends with {0}, or is NULL. A request without a body takes (struct cd_bytes){0}.
bool cd_request(const char *method, const char *url, const struct cd_header *headers,
                struct cd_bytes body, struct cd_response *response);

// For a key that is not set, `value->data` is NULL.
bool cd_state_get(const char *key, struct cd_bytes *value);
bool cd_state_set(const char *key, struct cd_bytes value);
bool cd_state_delete(const char *key);

// Gives the first 4 MiB of the output. The exit code is -1 when the command timed out.
bool cd_run(const char *line, const char **output, int *exit_code);

// ---- Transformers: rank an output, then plan its shorter form.

struct cd_output {
    const char **lines;
    size_t line_count;
    const char *tool;
    // NULL when no command made the output.
    const char *command;
    bool has_exit_code;
    int exit_code;
    // For each line, whether the host marks it as critical. All are false in cd_rank.
    const bool *is_critical;
};

// The plugin defines this. It gets a sample: 0 declines, the highest rank plans first, and 255 ends the search.
int cd_rank(const struct cd_output *sample);

// The plugin defines this. It calls cd_keep and cd_say in order, or returns false to decline.
bool cd_plan(const struct cd_output *output, size_t budget);

// Keeps the line at this index.
void cd_keep(size_t index);

// Adds what cd_print has collected as the transformer's own words. This needs the `rewrite` grant.
void cd_say(void);

// ---- Distillers: turn a closing chat into a digest.

struct cd_message {
    bool is_users;
    const char *text;
};

struct cd_chat {
    const char *name;
    const struct cd_message *messages;
    size_t message_count;
    // "user", "idle" or "agent".
    const char *reason;
    // When false, only the summary is used.
    bool remember;
};

// The plugin defines this. It prints the body with cd_print, and returns true, or cd_fail(...).
bool cd_distill(const struct cd_chat *chat, const char **title, const char **summary);

// Asks the user's model, in a tool or a distiller with the `model` grant.
bool cd_complete(const char *instructions, const char *prompt, unsigned max_tokens, const char **answer);

// ---- For every kind.

// Adds to the text that the model sees.
__attribute__((format(printf, 1, 2))) void cd_print(const char *format, ...);

// Replaces that text with an error message, and returns false.
__attribute__((format(printf, 1, 2))) bool cd_fail(const char *format, ...);

// Returns one of the user's settings for this plugin, or NULL.
const char *cd_setting(const char *key);

// Writes a line for `plugin test` and `plugin log`, as printf does.
void cd_log(const char *text);

#endif
