#include <ranksweep/main.hpp>

int main(int argc, char** argv) { return ranksweep::run_command_line(argc, argv, {"all_reduce"}); }
