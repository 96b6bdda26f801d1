// Collects the text that a plugin prints.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static char *text;
static size_t used, capacity;

void *cd_resize(void *memory, size_t size) {
    memory = realloc(memory, size ? size : 1);
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

char *cd_copy(const char *bytes, size_t length) {
    char *copy = memcpy(cd_resize(NULL, length + 1), bytes, length);
    copy[length] = '\0';
    return copy;
}

__attribute__((format(printf, 1, 0))) static void append(const char *format, va_list values) {
    va_list again;
    va_copy(again, values);
    int length = vsnprintf(NULL, 0, format, values);
    if (length > 0) {
        size_t needed = used + (size_t)length + 1;
        if (needed > capacity) {
            capacity = needed * 2;
            text = cd_resize(text, capacity);
        }
        used += (size_t)vsnprintf(text + used, capacity - used, format, again);
    }
    va_end(again);
}

void cd_print(const char *format, ...) {
    va_list values;
    va_start(values, format);
    append(format, values);
    va_end(values);
}

bool cd_fail(const char *format, ...) {
    used = 0;
    va_list values;
    va_start(values, format);
    append(format, values);
    va_end(values);
    return false;
}

// The length of the UTF-8 character at `at`, or 0 when there is none.
static size_t character_length(const unsigned char *at, size_t left) {
    static const unsigned long smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*at < 0x80) return 1;
    size_t length = *at < 0xC0 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : *at < 0xF8 ? 4 : 0;
    if (length == 0 || length > left) return 0;
    unsigned long code = *at & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (at[i] & 0x3Fu);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

// A string that is not UTF-8 would stop the plugin.
static bindings_string_t repaired(char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t step = character_length((const unsigned char *)bytes + at, length - at);
        if (step == 0) bytes[at++] = '?';
        at += step;
    }
    return (bindings_string_t){(uint8_t *)bytes, length};
}

bindings_string_t cd_take_string(void) {
    bindings_string_t taken = repaired(text, used);
    text = NULL;
    used = capacity = 0;
    return taken;
}

bindings_string_t cd_string(const char *given) {
    return repaired(cd_copy(given, strlen(given)), strlen(given));
}

char *cd_text(bindings_string_t given) {
    return cd_copy((const char *)given.ptr, given.len);
}
