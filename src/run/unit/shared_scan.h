/*
 * shared_scan.h
 *	  Computing many batches with one query.
 */
#ifndef INCR_RUN_UNIT_SHARED_SCAN_H
#define INCR_RUN_UNIT_SHARED_SCAN_H

#include "run/run.h"

extern void shared_scan_run_units(RunState *run, const Unit *units, int count);

#endif
