// A tool that counts the words in a file.

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cofferdam.h"

struct args {
    const char *path;
};

static const struct cd_field fields[] = {
    CD_REQUIRED(struct args, path, "The file, relative to the workspace."),
    {0},
};

static bool claims(const void *given) {
    const struct args *args = given;
    cd_claim(CD_READ, args->path);
    return true;
}

static bool count_words(const void *given) {
    const struct args *args = given;
    FILE *file = fopen(args->path, "r");
    if (!file && errno == ENOENT) return cd_fail("%s does not exist; check the path", args->path);
    if (!file) return cd_fail("cannot open %s: %s", args->path, strerror(errno));

    long long words = 0;
    for (int previous = ' ', byte; (byte = getc(file)) != EOF; previous = byte) {
        if (isspace(previous) && !isspace(byte)) words++;
    }
    if (ferror(file)) return cd_fail("cannot read %s: %s", args->path, strerror(errno));
    cd_print("%s has %lld words", args->path, words);
    return true;
}

const struct cd_tool cd_tools[] = {
    {
        .name = "count_words",
        .description = "Counts the words in a text file.",
        .read_only = true,
        .size = sizeof(struct args),
        .fields = fields,
        .claims = claims,
        .call = count_words,
    },
    {0},
};
