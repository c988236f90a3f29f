/* A number that the stand-in keeps for one of the real driver's objects. It is 0 until it is set. */
#ifndef XG_TESTS_OPENCL_NOTES_H
#define XG_TESTS_OPENCL_NOTES_H

#include <pthread.h>
#include <stdlib.h>

enum { MAX_NOTES = 64 };

static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;
static struct note {
    const void *object;
    long number;
} notes[MAX_NOTES];

/* Returns the note of `object`, or else a free one. The caller holds the lock. */
static struct note *find_note(const void *object)
{
    struct note *unused = NULL;
    for (struct note *each = notes; each < notes + MAX_NOTES; each++) {
        if (each->object == object)
            return each;
        unused = each->number ? unused : each;
    }
    if (!unused)
        abort();
    return unused;
}

static long note_of(const void *object)
{
    pthread_mutex_lock(&notes_lock);
    long number = find_note(object)->number;
    pthread_mutex_unlock(&notes_lock);
    return number;
}

static void set_note(const void *object, long number)
{
    pthread_mutex_lock(&notes_lock);
    *find_note(object) = (struct note){object, number};
    pthread_mutex_unlock(&notes_lock);
}

#endif
