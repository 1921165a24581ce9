/*
 * pace.c
 *	  How long a model's runs have been taking.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/pace.h"

bool
pace_is_within(int32 identity, int milliseconds)
{
	SqlResult *result =
		catalog_run("SELECT status = 'success' AND finished_at - started_at <= $2 * interval '1 ms'"
					" FROM (SELECT status, started_at, finished_at FROM incr.run_log"
					"  WHERE identity = $1 ORDER BY run_id DESC LIMIT 100) recent"
					" WHERE status <> 'noop' LIMIT 1",
					SQL_ARGS(ARG_INT(identity), ARG_INT(milliseconds)));

	return result->count > 0 && DatumGetBool(sql_datum(result, 0, 1));
}
