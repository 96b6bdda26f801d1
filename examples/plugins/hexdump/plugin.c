// Shows a range of a file as hexadecimal bytes and ASCII.

#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include "cofferdam.h"

enum { ROW = 16, DEFAULT_LENGTH = 256, MAX_LENGTH = 4096 };

struct args {
    const char *path;
    long long offset;
    long long length;
};

static const struct cd_field fields[] = {
    CD_REQUIRED(struct args, path, "The file, relative to the workspace."),
    CD_OPTIONAL(struct args, offset, "The first byte, counted from 0."),
    CD_OPTIONAL(struct args, length, "How many bytes: 256 by default, 4096 at most."),
    {0},
};

static bool claims(const void *given) {
    const struct args *args = given;
    cd_claim(CD_READ, args->path);
    return true;
}

static void print_row(long long offset, const unsigned char *bytes, size_t count) {
    cd_print("%08llx ", (unsigned long long)offset);
    for (size_t i = 0; i < count; i++) cd_print(" %02x", bytes[i]);
    cd_print("%*s  |", (int)(ROW - count) * 3, "");
    for (size_t i = 0; i < count; i++) cd_print("%c", bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
    cd_print("|\n");
}

static bool hexdump(const void *given) {
    const struct args *args = given;
    if (args->offset < 0) return cd_fail("`offset` cannot be negative");
    if (args->length < 0 || args->length > MAX_LENGTH) return cd_fail("`length` must be 1 to %d", MAX_LENGTH);

    FILE *file = fopen(args->path, "rb");
    if (!file || fseeko(file, (off_t)args->offset, SEEK_SET) != 0) {
        return cd_fail("cannot open %s: %s", args->path, strerror(errno));
    }
    unsigned char bytes[MAX_LENGTH];
    size_t count = fread(bytes, 1, args->length ? (size_t)args->length : DEFAULT_LENGTH, file);
    if (ferror(file)) return cd_fail("cannot read %s: %s", args->path, strerror(errno));
    if (count == 0) return cd_fail("%s has no bytes from offset %lld", args->path, args->offset);

    for (size_t at = 0; at < count; at += ROW) {
        print_row(args->offset + (long long)at, bytes + at, count - at < ROW ? count - at : ROW);
    }
    if (getc(file) != EOF) cd_print("More from offset %lld.\n", args->offset + (long long)count);
    return true;
}

const struct cd_tool cd_tools[] = {
    {
        .name = "hexdump",
        .description = "Shows a range of a file as hexadecimal bytes and ASCII.",
        .read_only = true,
        .verbatim = true,
        .size = sizeof(struct args),
        .fields = fields,
        .claims = claims,
        .call = hexdump,
    },
    {0},
};
