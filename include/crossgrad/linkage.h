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

/* Without this, GCC takes a const pointer to an output that is not yet written for a read of it. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__) && !defined(__CUDACC__)
#define XG_NOT_READ(argument) __attribute__((access(none, argument)))
#else
#define XG_NOT_READ(argument)
#endif

#endif
