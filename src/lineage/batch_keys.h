/*
 * batch_keys.h
 *	  Which keys a change touches, within the batches that it touches.
 */
#ifndef INCR_LINEAGE_BATCH_KEYS_H
#define INCR_LINEAGE_BATCH_KEYS_H

#include "lineage/sources.h"

/* Given the sources for a time, fill in detailed and by_key where a change can name its keys. */
extern void sources_add_batch_keys(const List *sources, const Query *tree, const List *key);

/* The columns of the result that such a source's keys have: all of the key, or some of it. */
extern List *source_batch_key_columns(const Source *source);

#endif
