/*
 * tally.h
 *	  Adding up what changed in one source, during a claim.
 */
#ifndef INCR_TALLY_H
#define INCR_TALLY_H

#include "capture/capture.h"
#include "capture/noteset.h"

typedef struct Tally
{
	Changes changes;
	bool has_shape; /* otherwise any change stands for everything */
	Shape shape;
	bool has_detail;
	Shape detail;
	MemoryContext context;
	MemoryContext set_context; /* NULL until there are values, like the set */
	NoteSet *set;
} Tally;

extern Tally *tally_create(const Source *source, int64 grain);

/* A reason is a phrase that can follow the source's name.  The first one given is kept. */
extern void tally_everything(Tally *tally, const char *reason);

/* Any rows within the bounds of a leaf. */
extern void tally_bounds(Tally *tally, TimeRange bounds, const char *reason);

extern void tally_note(Tally *tally, const Note *note);

/* The rows that a leaf holds now.  The caller has locked it. */
extern void tally_rows(Tally *tally, Oid relid);

/* NULL if nothing changed. */
extern Changes *tally_finish(Tally *tally);

#endif
