/*
 * cold_storage.h
 *	  The steps of a run that cold storage adds.  For this folder only.
 */
#ifndef INCR_RUN_MAINTENANCE_COLD_STORAGE_H
#define INCR_RUN_MAINTENANCE_COLD_STORAGE_H

#include "run/run.h"

/* After all other work: close the batches that are due, and act on their partitions. */
extern void cold_storage_step_run(RunState *run);

/* Copy the live version's cold rows to the next.  A failure stops the run, and gives false. */
extern bool cold_storage_step_fill_version(RunState *run, Model *next);

/* The same for the previous version, in the caller's transaction.  It gains cold_storage too. */
extern void cold_storage_step_fill_previous(const Model *live, Model *previous);

#endif
