/*
 * format.c
 *	  Whether the catalog has the format that this library knows.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/format.h"

/* Unlike the row of pg_extension, this is found in a cache. */
#define FORMAT_MARK "format_1_1"

bool
format_is_current(void)
{
	return OidIsValid(catalog_relation(FORMAT_MARK));
}

void
format_refuse(void)
{
	if (!OidIsValid(catalog_relation("model")))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("extension \"incrmodel\" is not installed in this database")));
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("extension \"incrmodel\" is older in this database than its library"),
					errdetail("Changes to the sources are still tracked."),
					errhint("Have a superuser run ALTER EXTENSION incrmodel UPDATE.")));
}

void
format_require_current(void)
{
	if (!format_is_current())
		format_refuse();
}
