/* `with_device BACKEND COMMAND...` runs the command, or tells Meson to skip the test if the backend has no
 * device. */
#include <crossgrad/crossgrad.h>
#include <stdio.h>
#include <unistd.h>

enum { SKIP = 77 };

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int count;
    if (xg_device_count(argv[1], &count) != XG_OK) {
        printf("skipped: there is no %s device: %s\n", argv[1], xg_last_error());
        return SKIP;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 1;
}
