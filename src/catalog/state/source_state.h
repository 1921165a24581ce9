/*
 * source_state.h
 *	  What a model's sources and its own table looked like to the last run.
 */
#ifndef INCR_CATALOG_STATE_SOURCE_STATE_H
#define INCR_CATALOG_STATE_SOURCE_STATE_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "slice/range.h"

/* What the object of a state is. */
typedef enum SourceStateKind
{
	SOURCE_STATE_COLUMNS = 'c',	 /* a source, as to the columns that are read */
	SOURCE_STATE_LEAF = 'l',	 /* a table that holds rows of a source */
	SOURCE_STATE_LABEL = 'e',	 /* a label of an enum that is read */
	SOURCE_STATE_GUARD = 'g',	 /* the model's table, or a partition of it */
	SOURCE_STATE_TRIGGERS = 't', /* none; the model has no triggers but those in the digest */
	SOURCE_STATE_RELATION = 'r', /* a table or view that the query reads; its link says how */
	SOURCE_STATE_SETTINGS = 's', /* none; the digest is of the settings that functions read */
	SOURCE_STATE_CLOCK = 'k',	 /* none; bounds are now() and as_of, link the next midnight */
} SourceStateKind;

/* The digest of a state that is not to be trusted: it equals no other. */
#define DIGEST_UNSURE 0

typedef struct SourceState
{
	SourceStateKind kind;
	Oid object;
	Oid source;
	uint64 digest;
	uint64 link;		 /* a digest of a leaf's path from its source, or of a source's name */
	bool claimed;		 /* by capture_consume; otherwise a unit found the object later */
	TimeRange bounds;	 /* of a leaf: its captured times, with infinite ends where unknown */
	ItemPointerData row; /* where it is stored */
} SourceState;

/*
 * The model's states of one kind; with an object, only those of that.  Raises a serialization
 * failure if a run has written one since this transaction took its snapshot.
 */
extern List *source_state_list(int32 version_id, SourceStateKind kind, Oid object);

extern void source_state_add(int32 version_id, const SourceState *state);
extern void source_state_remove(const SourceState *state); /* one from source_state_list */
extern void source_state_remove_all(const List *states);
extern void source_state_clear(int32 version_id);

#endif
