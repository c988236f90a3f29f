#include <crossgrad/version.h>

#define QUOTED(token) #token
#define TEXT(macro) QUOTED(macro)

const char *xg_version(void)
{
    return TEXT(XG_VERSION_MAJOR) "." TEXT(XG_VERSION_MINOR) "." TEXT(XG_VERSION_PATCH);
}
