/*
 * analyze_cluster.h
 *	  Analyzing and clustering what a run has changed much of.  For this folder only.
 */
#ifndef INCR_RUN_MAINTENANCE_ANALYZE_CLUSTER_H
#define INCR_RUN_MAINTENANCE_ANALYZE_CLUSTER_H

#include "run/run.h"

/* In a step, before the first write to the live version.  Later calls do nothing. */
extern void analyze_cluster_begin(RunState *run);

/* After the last write.  It fails no run. */
extern void analyze_cluster_run(RunState *run);

#endif
