/* Opens a cpu context, for setuid.sh. Its status is 0 if that works, 1 if not, and 2 more if it runs
 * setuid. */
#include <crossgrad/crossgrad.h>
#include <sys/auxv.h>

int main(void)
{
    xg_context *context;
    xg_status status =
        xg_context_create(&(xg_context_options){sizeof(xg_context_options), .device = "cpu"}, &context);
    xg_context_destroy(context);
    return (status != XG_OK) + (getauxval(AT_SECURE) ? 2 : 0);
}
