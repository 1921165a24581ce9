/*
 * compare.c
 *	  The function by which generated SQL compares a stored value with a new one.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"

#include "util/image.h"

PG_FUNCTION_INFO_V1(incr_values_differ);

static Form_pg_attribute
argument_type(FmgrInfo *function)
{
	Form_pg_attribute column = function->fn_extra;

	if (column == NULL)
	{
		column = MemoryContextAllocZero(function->fn_mcxt, sizeof(FormData_pg_attribute));
		column->atttypid = get_fn_expr_argtype(function, 0);
		get_typlenbyval(column->atttypid, &column->attlen, &column->attbyval);
		function->fn_extra = column;
	}
	return column;
}

Datum
incr_values_differ(PG_FUNCTION_ARGS)
{
	ImageRule rule = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2) ? IMAGE_BY_NUMBER : IMAGE_AS_PRINTED;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_BOOL(PG_ARGISNULL(0) != PG_ARGISNULL(1));
	PG_RETURN_BOOL(
		!image_equal(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), argument_type(fcinfo->flinfo), rule));
}
