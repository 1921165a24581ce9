/*
 * results.c
 *	  Shaping the results of SQL-callable functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"

#include "api/results.h"

void
results_begin(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC | MAT_SRF_BLESS);
}

static HeapTuple
form_row(TupleDesc desc, const SqlArg *columns)
{
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));

	for (int i = 0; i < desc->natts; i++)
	{
		if (!OidIsValid(columns[i].type) ||
			(!columns[i].isnull && columns[i].type != TupleDescAttr(desc, i)->atttypid))
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("the extension's library does not match its SQL definitions"),
							errhint("Run ALTER EXTENSION incrmodel UPDATE.")));
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	return heap_form_tuple(desc, values, nulls);
}

void
results_add(FunctionCallInfo fcinfo, const SqlArg *columns)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_puttuple(set->setResult, form_row(set->setDesc, columns));
}

Datum
results_row(FunctionCallInfo fcinfo, const SqlArg *columns)
{
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(form_row(BlessTupleDesc(desc), columns));
}

char *
results_name(Oid relid)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

const char *
results_outcome(Outcome outcome)
{
	static const char *const names[] = {[OUTCOME_CREATED] = "created",
										[OUTCOME_CHANGED] = "changed",
										[OUTCOME_UNCHANGED] = "unchanged"};

	return names[outcome];
}
