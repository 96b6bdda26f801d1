// A transformer that cuts the DEBUG lines from a log.

#include <iostream>
#include <string>

int main() {
    for (std::string line; std::getline(std::cin, line);) {
        if (line.find(" DEBUG ") == std::string::npos) std::cout << line << '\n';
    }
}
