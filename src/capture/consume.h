/*
 * consume.h
 *	  Adding up what changed in one source, for capture_find.
 */
#ifndef INCR_CAPTURE_CONSUME_H
#define INCR_CAPTURE_CONSUME_H

#include "capture/capture.h"
#include "capture/record.h"

typedef struct SourceChangesBuilder
{
	SourceChanges changes;
	bool has_shape; /* otherwise any change stands for everything */
	ChangeDesc shape;
	bool has_detail;
	ChangeDesc detail;
	MemoryContext context;
	MemoryContext set_context; /* NULL until there are values, like the set */
	ChangeSet *set;
} SourceChangesBuilder;

/* A reason is a phrase that can follow the source's name.  The first one given is kept. */
extern void source_changes_everything(SourceChangesBuilder *builder, const char *reason);

/* Any rows within the bounds of a leaf. */
extern void source_changes_bounds(SourceChangesBuilder *builder, TimeRange bounds,
								  const char *reason);

/* The rows that a leaf holds now.  The caller has locked it. */
extern void source_changes_rows(SourceChangesBuilder *builder, Oid relid);

#endif
