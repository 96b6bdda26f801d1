// A distiller that lists what was asked in a chat, and how it ended.

#include <iostream>
#include <string>

// Reads the rest of a JSON string. The host escapes only quotes, backslashes and control characters.
static std::string read_string() {
    std::string text;
    for (char next; std::cin.get(next) && next != '"';) {
        if (next == '\\' && std::cin.get(next)) {
            if (next == 'u') std::cin.ignore(4);
            if (next != '"' && next != '\\') next = next == 'n' || next == 'r' ? '\n' : ' ';
        }
        text += next;
    }
    return text;
}

static std::string first_line(const std::string &text) {
    const size_t start = text.find_first_not_of(" \n");
    return start == std::string::npos ? "" : text.substr(start, text.find('\n', start) - start);
}

int main() {
    std::string key, title, role, requests, summary = "The chat ended without an answer.";
    for (char next; std::cin.get(next);) {
        if (next != '"') continue;
        const std::string text = first_line(read_string());
        if (std::cin.peek() == ':') key = text;
        else if (key == "name") title = text;
        else if (key == "role") role = text;
        else if (key == "text" && !text.empty() && role == "user") requests += "- " + text + "\n";
        else if (key == "text" && !text.empty()) summary = text;
    }
    std::cout << "# " << title << "\n\n" << summary << "\n\n## Requests\n\n" << requests;
}
