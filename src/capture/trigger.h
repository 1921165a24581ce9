/*
 * trigger.h
 *	  The row trigger that records changes.
 */
#ifndef INCR_CAPTURE_TRIGGER_H
#define INCR_CAPTURE_TRIGGER_H

#include "capture/trigger_ddl.h"
#include "lineage/sources.h"

/* The trigger that each table of a source needs for a model. */
extern TriggerSpec capture_trigger_spec(int32 version_id, const Source *source, int64 grain);

#endif
