// A tool that counts the words in files.

#include <cctype>
#include <cstdio>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

int main(int count, char **args) {
    for (const std::string &path : std::vector<std::string>(args + 1, args + count)) {
        const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "r"), std::fclose);
        if (!file) {
            std::cerr << "cannot open " << path << '\n';
            return 1;
        }
        long long words = 0;
        for (int previous = ' ', byte; (byte = std::getc(file.get())) != EOF; previous = byte) {
            if (std::isspace(previous) && !std::isspace(byte)) words++;
        }
        std::cout << path << " has " << words << " words\n";
    }
}
