// muster-probe: the child process in which the library tries a vendor's driver before it loads it.

#include <cstdio>
#include <string>
#include <vector>

#include "runtime/isolated_probe.hpp"

int main(int argc, char** argv) {
    if (argc < 3) {
        std::fputs("muster-probe is run by Muster's library. To see what it finds, run: muster doctor\n", stderr);
        return 2;
    }
    muster::runtime::serve_probe(std::vector<std::string>(argv + 1, argv + argc));
}
