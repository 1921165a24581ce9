/*
 * source_state.h
 *	  Finding the changes that fire no trigger, by comparing sources with their stored state.
 */
#ifndef INCR_CAPTURE_SOURCE_STATE_H
#define INCR_CAPTURE_SOURCE_STATE_H

#include "capture/consume.h"
#include "capture/inheritance.h"
#include "capture/trigger_ddl.h"

/* Add to each source's builder, and list in captured the states that are out of date. */
extern void source_state_check(const Model *model, const List *builders, int64 grain,
							   CapturedChanges *captured);

/* What the state of a leaf says while nothing has happened to it. */
extern uint64 source_state_leaf_digest(const InheritanceMember *leaf, const FoundTrigger *trigger,
									   bool ignores_deletes);

#endif
