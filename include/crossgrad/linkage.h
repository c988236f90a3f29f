/* How public declarations are marked. */
#ifndef CROSSGRAD_LINKAGE_H
#define CROSSGRAD_LINKAGE_H

#ifdef __cplusplus
#define XG_C_LINKAGE extern "C"
#else
#define XG_C_LINKAGE
#endif

#ifdef __GNUC__
#define XG_API XG_C_LINKAGE __attribute__((visibility("default")))
#define XG_PRINTF(string, first) __attribute__((format(printf, string, first)))
#else
#define XG_API XG_C_LINKAGE
#define XG_PRINTF(string, first)
#endif

#endif
