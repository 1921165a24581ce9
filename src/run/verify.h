/*
 * verify.h
 *	  Comparing a model's table with its query.
 */
#ifndef INCR_RUN_VERIFY_H
#define INCR_RUN_VERIFY_H

#include "analyze/compile.h"
#include "catalog/run_log.h"
#include "plan/run_spec.h"

/* What would have to be written, in the spec's range, to make them equal. */
typedef struct VerifyResult
{
	RowCounts counts;
	bool ok;
} VerifyResult;

/* The caller holds the run lock. */
extern VerifyResult verify_model(const CompiledModel *compiled, const RunSpec *spec);

#endif
