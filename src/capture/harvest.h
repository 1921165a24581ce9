/*
 * harvest.h
 *	  Adding up what changed in one source, during a claim.
 */
#ifndef INCR_CAPTURE_HARVEST_H
#define INCR_CAPTURE_HARVEST_H

#include "capture/capture.h"
#include "capture/record.h"

typedef struct Harvest
{
	Changes changes;
	bool has_shape; /* otherwise any change stands for everything */
	NoteShape shape;
	bool has_detail;
	NoteShape detail;
	MemoryContext context;
	MemoryContext set_context; /* NULL until there are values, like the set */
	NoteSet *set;
} Harvest;

extern Harvest *harvest_create(const Source *source, int64 grain);

/* A reason is a phrase that can follow the source's name.  The first one given is kept. */
extern void harvest_everything(Harvest *harvest, const char *reason);

/* Any rows within the bounds of a leaf. */
extern void harvest_bounds(Harvest *harvest, TimeRange bounds, const char *reason);

extern void harvest_note(Harvest *harvest, const Note *note);

/* The rows that a leaf holds now.  The caller has locked it. */
extern void harvest_rows(Harvest *harvest, Oid relid);

/* NULL if nothing changed. */
extern Changes *harvest_finish(Harvest *harvest);

#endif
