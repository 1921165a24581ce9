/*
 * arrival_times.h
 *	  Reporting to instrument/ the times of a history's new rows, and how late they arrived.
 */
#ifndef INCR_PLAN_HISTORY_ARRIVAL_TIMES_H
#define INCR_PLAN_HISTORY_ARRIVAL_TIMES_H

#include "analyze/history/watermark.h"
#include "util/sql.h"

extern void arrivals_note_read(const Watermark *watermark, TupleTableSlot *row);
extern void arrivals_note_all_read(const Watermark *watermark, const Rows *rows);

/* The watermark of a row that tracking saw arrive, and the mark from before the run, or NULL. */
extern void arrivals_note_new(const Watermark *watermark, TupleTableSlot *row, AttrNumber column);
extern void arrivals_note_mark(const Watermark *watermark, const Const *mark);

#endif
