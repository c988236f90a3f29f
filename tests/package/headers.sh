#!/bin/sh
# Every public header compiles alone, and twice over, as C99 and as C++. Argument: the include folder.
set -eu
for header in "$1"/crossgrad/*.h; do
    name=crossgrad/$(basename "$header")
    for compile in "${CC:-cc} -x c -std=c99" "${CXX:-c++} -x c++ -std=c++11"; do
        printf '#include <%s>\n#include <%s>\nint main(void) { return 0; }\n' "$name" "$name" |
            $compile -pedantic -Wall -Wextra -Werror -fsyntax-only -I "$1" -
    done
    echo "$name"
done
