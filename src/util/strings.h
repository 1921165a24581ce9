/*
 * strings.h
 *	  Small jobs on C strings.
 */
#ifndef INCR_UTIL_STRINGS_H
#define INCR_UTIL_STRINGS_H

#include "nodes/pg_list.h"

extern char *text_join(const List *strings, const char *separator);
extern uint64 text_hash(const char *text, uint64 seed);
extern char *text_trim(const char *text);
extern char *text_fold(const char *text);			 /* trimmed, and in lower case */
extern char *text_clip(const char *text, int bytes); /* at a character's edge */

/* The one of a list of words that a mistyped word is nearest to; NULL if none is near. */
extern const char *text_nearest(const char *word, const List *candidates);

#endif
