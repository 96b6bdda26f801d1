// A transformer that cuts the DEBUG lines from a log.

#include <string.h>

#include "cofferdam.h"

static bool is_debug(const char *line) {
    return strstr(line, " DEBUG ") != NULL;
}

int cd_rank(const struct cd_output *sample) {
    size_t debug = 0;
    for (size_t i = 0; i < sample->line_count; i++) debug += is_debug(sample->lines[i]);
    return debug * 2 > sample->line_count ? 250 : 0;
}

bool cd_plan(const struct cd_output *output, size_t budget) {
    (void)budget;
    for (size_t i = 0; i < output->line_count; i++) {
        if (output->is_critical[i] || !is_debug(output->lines[i])) cd_keep(i);
    }
    return true;
}
