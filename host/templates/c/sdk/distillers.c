// Exports cd_distill.

#include "internal.h"

#ifdef CD_DISTILLER
bool exports_cofferdam_plugin_distiller_distill(cofferdam_plugin_types_borrow_chat_t given,
                                                exports_cofferdam_plugin_distiller_draft_t *draft, bindings_string_t *error) {
    bindings_string_t name, reason;
    cofferdam_plugin_types_list_message_t transcript;
    cofferdam_plugin_types_method_chat_name(given, &name);
    cofferdam_plugin_types_method_chat_reason(given, &reason);
    cofferdam_plugin_types_method_chat_transcript(given, &transcript);
    struct cd_message *messages = cd_resize(NULL, transcript.len * sizeof *messages);
    for (size_t i = 0; i < transcript.len; i++) {
        messages[i].is_users = transcript.ptr[i].role == COFFERDAM_PLUGIN_TYPES_ROLE_USER;
        messages[i].text = cd_text(transcript.ptr[i].text);
    }
    struct cd_chat chat = {cd_text(name), messages, transcript.len, cd_text(reason),
                           cofferdam_plugin_types_method_chat_remember(given)};
    cofferdam_plugin_types_chat_drop_borrow(given);

    const char *title = chat.name, *summary = "";
    if (!cd_distill(&chat, &title, &summary)) {
        *error = cd_take_string();
        return false;
    }
    *draft = (exports_cofferdam_plugin_distiller_draft_t){
        .summary = cd_string(summary), .title = cd_string(title), .body = cd_take_string()};
    return true;
}
#endif
