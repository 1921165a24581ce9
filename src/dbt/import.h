/*
 * import.h
 *	  Defining the models of a dbt project.
 */
#ifndef INCR_DBT_IMPORT_H
#define INCR_DBT_IMPORT_H

#include "commands/define.h"
#include "dbt/manifest.h"

typedef struct Import
{
	const Manifest *manifest;
	const Manifest *incremental; /* or NULL */
	Model settings;				 /* only its search_path and date_style are set */
} Import;

typedef struct ImportResult
{
	Oid relid; /* InvalidOid if the node was skipped */
	Outcome outcome;
	Strategy strategy;
	List *carried;	/* of text */
	List *left_out; /* of text */
} ImportResult;

/*
 * Call this first.  A test may read a model that is imported later, so a dry run of the whole
 * import finds out which will be skipped.
 */
extern void import_find_skipped(const Import *import);

/*
 * Define the model of a node, whose parents have been imported.  What is wrong with the node is
 * reported, not raised, and leaves no trace.  NULL for a node that needs no report of its own.
 */
extern ImportResult *import_node(const Import *import, DbtNode *node);

#endif
