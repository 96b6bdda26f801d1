// Exports cd_rank and cd_plan.

#include <string.h>

#include "internal.h"

#ifdef CD_TRANSFORMER
typedef exports_cofferdam_plugin_transformer_piece_t piece;
typedef cofferdam_plugin_types_borrow_origin_t origin;

static exports_cofferdam_plugin_transformer_list_piece_t pieces;

static void add(piece next) {
    // The list doubles at each power of two.
    if ((pieces.len & (pieces.len - 1)) == 0) pieces.ptr = cd_resize(pieces.ptr, (pieces.len * 2 + 1) * sizeof next);
    pieces.ptr[pieces.len++] = next;
}

void cd_keep(size_t index) {
    uint32_t number = (uint32_t)index + 1;
    piece *last = pieces.len ? &pieces.ptr[pieces.len - 1] : NULL;
    if (last && last->tag == EXPORTS_COFFERDAM_PLUGIN_TRANSFORMER_PIECE_KEEP && last->val.keep.last + 1 == number) {
        last->val.keep.last = number;
    } else {
        add((piece){.tag = EXPORTS_COFFERDAM_PLUGIN_TRANSFORMER_PIECE_KEEP, .val.keep = {number, number}});
    }
}

void cd_say(void) {
    add((piece){.tag = EXPORTS_COFFERDAM_PLUGIN_TRANSFORMER_PIECE_SAY, .val.say = cd_take_string()});
}

static struct cd_output output_of(bindings_string_t text, origin from, bool marks_critical) {
    size_t most = 1;
    for (size_t at = 0; at < text.len; at++) most += text.ptr[at] == '\n';
    bool *is_critical = memset(cd_resize(NULL, most), 0, most);
    struct cd_output output = {.lines = cd_resize(NULL, most * sizeof(char *)), .is_critical = is_critical};
    for (char *line = cd_text(text), *end = line + text.len; line < end;) {
        char *stop = memchr(line, '\n', (size_t)(end - line));
        if (!stop) stop = end;
        *(stop > line && stop[-1] == '\r' ? stop - 1 : stop) = '\0';
        output.lines[output.line_count++] = line;
        line = stop + 1;
    }

    bindings_string_t word;
    bindings_list_u32_t critical = {0};
    int32_t exit_code = 0;
    cofferdam_plugin_types_method_origin_tool(from, &word);
    output.tool = cd_text(word);
    if (cofferdam_plugin_types_method_origin_command(from, &word)) output.command = cd_text(word);
    output.has_exit_code = cofferdam_plugin_types_method_origin_exit_code(from, &exit_code);
    output.exit_code = output.has_exit_code ? exit_code : 0;
    if (marks_critical) cofferdam_plugin_types_method_origin_critical_lines(from, &critical);
    for (size_t i = 0; i < critical.len; i++) is_critical[critical.ptr[i] - 1] = true;
    cofferdam_plugin_types_origin_drop_borrow(from);
    return output;
}

uint8_t exports_cofferdam_plugin_transformer_rank(bindings_string_t *text, origin from) {
    struct cd_output sample = output_of(*text, from, false);
    int rank = cd_rank(&sample);
    return (uint8_t)(rank < 0 ? 0 : rank > UINT8_MAX ? UINT8_MAX : rank);
}

bool exports_cofferdam_plugin_transformer_plan(bindings_string_t *text, origin from, uint32_t budget,
                                               exports_cofferdam_plugin_transformer_list_piece_t *plan) {
    struct cd_output output = output_of(*text, from, true);
    bool has_plan = cd_plan(&output, budget);
    *plan = pieces;
    return has_plan;
}
#endif
