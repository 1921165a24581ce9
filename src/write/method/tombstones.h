/*
 * tombstones.h
 *	  Remembering the keys that delete_when removed, for longer than the source does.
 */
#ifndef INCR_WRITE_METHOD_TOMBSTONES_H
#define INCR_WRITE_METHOD_TOMBSTONES_H

#include "analyze/history/compile.h"

/* Bring them in line with the present key.  A run calls this before the others. */
extern void tombstones_follow_key(const CompiledModel *compiled);

/* The rows that are not older than a stored tombstone of their key. */
extern Rows *tombstones_drop_older(const CompiledModel *compiled, const Rows *rows);

/* Store those of some rows, one for each key, that delete_when holds for. */
extern void tombstones_store(const CompiledModel *compiled, const Rows *rows);

#endif
