// Writes a tool's JSON Schema and reads its arguments: one object of strings, numbers and booleans.

#include <stdlib.h>
#include <string.h>

#include "internal.h"

static void print_string(const char *text) {
    cd_print("\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        cd_print(*at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    }
    cd_print("\"");
}

void cd_print_schema(const struct cd_field *fields) {
    static const char *const types[] = {"string", "integer", "number", "boolean"};
    cd_print("{\"type\":\"object\",\"additionalProperties\":false,\"properties\":{");
    for (const struct cd_field *field = fields; field->name; field++) {
        cd_print("%s\"%s\":{\"type\":\"%s\",\"description\":", field == fields ? "" : ",",
                 field->name, types[field->type]);
        print_string(field->description);
        cd_print("}");
    }
    cd_print("},\"required\":[");
    const char *separator = "";
    for (const struct cd_field *field = fields; field->name; field++) {
        if (!field->required) continue;
        cd_print("%s\"%s\"", separator, field->name);
        separator = ",";
    }
    cd_print("]}");
}

// Skips white space, then `token` if it comes next.
static bool take(char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

// Reads \uXXXX. Returns 0 when it is malformed, and for a NUL, which a C string cannot hold.
static unsigned long take_unit(char **at) {
    char digits[5] = {0};
    if (strncmp(*at, "\\u", 2) != 0) return 0;
    for (size_t i = 0; i < 4 && (*at)[2 + i]; i++) digits[i] = (*at)[2 + i];
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) return 0;
    *at += 6;
    return strtoul(digits, NULL, 16);
}

static bool take_unicode(char **at, char **out) {
    static const unsigned long leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    unsigned long code = take_unit(at);
    if (code >= 0xD800 && code <= 0xDFFF) {
        unsigned long low = take_unit(at);
        if (code > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return false;
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0) *(*out)++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return code != 0;
}

// Decodes a string in place: its text is never longer than its JSON.
static const char *take_string(char **at) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take(at, "\"")) return NULL;
    char *start = *at, *out = *at;
    while (**at != '"') {
        if (**at == '\0') return NULL;
        const char *escape = **at == '\\' && (*at)[1] ? strchr(escapes, (*at)[1]) : NULL;
        if (escape) {
            *out++ = meanings[escape - escapes];
            *at += 2;
        } else if (**at != '\\') {
            *out++ = *(*at)++;
        } else if (!take_unicode(at, &out)) {
            return NULL;
        }
    }
    ++*at;
    *out = '\0';
    return start;
}

static bool take_value(char **at, enum cd_type type, void *member) {
    if (type == CD_STRING) return (*(const char **)member = take_string(at)) != NULL;
    if (type == CD_BOOLEAN) return (*(bool *)member = take(at, "true")) || take(at, "false");
    char *start = *at, *digits_end;
    double number = strtod(start, at);
    if (type == CD_NUMBER) {
        *(double *)member = number;
    } else if (number > -0x1p63 && number < 0x1p63) {
        // JSON Schema also counts 2.0 and 1e3 as integers.
        long long exact = strtoll(start, &digits_end, 10);
        *(long long *)member = digits_end == *at ? exact : (long long)number;
    } else {
        return false;
    }
    return *at != start;
}

bool cd_parse(char *json, const struct cd_field *fields, void *args) {
    if (!take(&json, "{")) return cd_fail("the arguments must be a JSON object");
    while (!take(&json, "}")) {
        const char *name = take_string(&json);
        if (!name || !take(&json, ":")) return cd_fail("the arguments are not valid JSON");
        const struct cd_field *field = fields;
        while (field->name && strcmp(field->name, name) != 0) field++;
        if (!field->name) return cd_fail("this tool has no argument `%s`", name);
        bool absent = !field->required && take(&json, "null");
        if (!absent && !take_value(&json, field->type, (char *)args + field->offset)) {
            return cd_fail("`%s` has the wrong type, is out of range or holds a NUL", name);
        }
        take(&json, ",");
    }
    return true;
}
