// A distiller that lists what was asked in a chat, and how it ended.

#include <stdio.h>
#include <string.h>

#include "cofferdam.h"

bool cd_distill(const struct cd_chat *chat, const char **title, const char **summary) {
    static char last_answer[500] = "The chat ended without an answer.";
    cd_print("## Requests\n\n");
    for (size_t i = 0; i < chat->message_count; i++) {
        const char *line = chat->messages[i].text + strspn(chat->messages[i].text, " \t\r\n");
        int length = (int)strcspn(line, "\r\n");
        if (length == 0) continue;
        if (chat->messages[i].is_users) cd_print("- %.*s\n", length, line);
        else snprintf(last_answer, sizeof last_answer, "%.*s", length, line);
    }
    *title = chat->name;
    *summary = last_answer;
    return true;
}
