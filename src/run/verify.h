/*
 * verify.h
 *	  Comparing a model's table with its query.
 */
#ifndef INCR_RUN_VERIFY_H
#define INCR_RUN_VERIFY_H

#include "analyze/compile.h"
#include "catalog/run_log.h"
#include "plan/run_spec.h"

/* What would have to be written, in the goal's range, to make them equal. */
typedef struct Verdict
{
	RowCounts counts;
	bool ok;
} Verdict;

/* The caller holds the run lock. */
extern Verdict verify_model(const Recipe *recipe, const Goal *goal);
extern Verdict verify_history(const Recipe *recipe, const Goal *goal); /* for verify_model */

#endif
