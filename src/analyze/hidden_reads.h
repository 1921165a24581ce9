/*
 * hidden_reads.h
 *	  What functions read besides their arguments, whatever they are declared as.
 */
#ifndef INCR_ANALYZE_HIDDEN_READS_H
#define INCR_ANALYZE_HIDDEN_READS_H

#include "analyze/query.h"

/* The phrases are for users, and start like "it calls f(), which". */
typedef struct HiddenReads
{
	char *tables;		/* why a table may be read, or NULL */
	char *state;		/* why the clock, a setting or the like may be, or NULL */
	char *session_user; /* the function that reads it, or NULL */
	List *settings;		/* String: those for which an empty value is not the same as none */
} HiddenReads;

extern HiddenReads hidden_reads_of_function(Oid function);	/* its default arguments aside */
extern HiddenReads hidden_reads_of_tree(const Query *tree); /* of all that it calls */

/* Why the result may depend on a table that the query does not name; or NULL. */
extern char *query_why_reads_tables(const ModelQuery *query);

#endif
