/*
 * note.h
 *	  The row trigger that notes changes.
 */
#ifndef INCR_NOTE_H
#define INCR_NOTE_H

#include "analyze/source.h"
#include "capture/trigger.h"

/* The trigger that each table of a source needs for a model. */
extern TriggerSpec note_trigger_spec(int32 model_id, const Source *source, int64 grain);

#endif
