/*
 * compiled_sql.h
 *	  The compiled SQL of dbt's nodes.
 */
#ifndef INCR_DBT_COMPILED_SQL_H
#define INCR_DBT_COMPILED_SQL_H

#include "dbt/manifest.h"

typedef struct CompiledSql
{
	char *sql;
	bool reads_subject;
} CompiledSql;

/*
 * A node's compiled SQL, with the database taken out of the names of the manifest's relations, so
 * that it outlives a restore under another name.  The relation of the subject, which is the node
 * itself or the one that it tests, is written as subject_name.
 */
extern CompiledSql compiled_sql_of(const Manifest *manifest, const DbtNode *node,
								   const DbtNode *subject, const char *subject_name);

#endif
