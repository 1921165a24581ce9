/*
 * source_state.h
 *	  What a model's sources and its own table looked like to the last run.
 */
#ifndef INCR_CATALOG_STATE_SOURCE_STATE_H
#define INCR_CATALOG_STATE_SOURCE_STATE_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "slice/range.h"

/* What the object of a stamp is. */
typedef enum StampKind
{
	STAMP_COLUMNS = 'c',  /* a source, as to the columns that are read */
	STAMP_LEAF = 'l',	  /* a table that holds rows of a source */
	STAMP_LABEL = 'e',	  /* a label of an enum that is read */
	STAMP_GUARD = 'g',	  /* the model's table, or a partition of it */
	STAMP_TRIGGERS = 't', /* none; the model has no triggers but those in the digest */
	STAMP_RELATION = 'r', /* a table or view that the query reads; its link says how */
	STAMP_SETTINGS = 's', /* none; the digest is of the settings that built-in functions read */
	STAMP_CLOCK = 'k', /* none; bounds are now() and as_of, and link the midnight that ends them */
} StampKind;

/* The digest of a stamp that vouches for nothing. */
#define DIGEST_UNSURE 0

typedef struct Stamp
{
	StampKind kind;
	Oid object;
	Oid source;
	uint64 digest;
	uint64 link;		 /* a digest of how a leaf hangs below its source, or of a source's name */
	bool claimed;		 /* otherwise a unit came across the object after the claim */
	TimeRange bounds;	 /* of a leaf: its noted times, with infinite ends where unknown */
	ItemPointerData row; /* where it is stored */
} Stamp;

/*
 * The model's stamps of one kind; with an object, only those of that.  Raises a serialization
 * failure if a run has written one since this transaction took its snapshot.
 */
extern List *stamp_list(int32 model_id, StampKind kind, Oid object);

extern void stamp_add(int32 model_id, const Stamp *stamp);
extern void stamp_remove(const Stamp *stamp); /* one from stamp_list */
extern void stamp_remove_all(const List *stamps);
extern void stamp_clear(int32 model_id);

#endif
