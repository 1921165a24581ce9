/*
 * frozen_sql.h
 *	  Finding compiled SQL that dbt would write otherwise in a later run.
 */
#ifndef INCR_DBT_FROZEN_SQL_H
#define INCR_DBT_FROZEN_SQL_H

#include "dbt/definition.h"

/* Why the SQL of a node may not hold for later runs, as a phrase; NULL if it does. */
extern const char *frozen_sql_reason(const Manifest *manifest, const DbtNode *node);

/*
 * Raise an error if the Jinja asked for relations or their columns, and the answer is not the one
 * that the database would give today.  The node's parents must have been imported.
 */
extern void frozen_sql_check_inputs(DbtDefinition *def);

#endif
