/*
 * fingerprint.h
 *	  Hashes of a query and of its parts, beside that of query_fingerprint.
 */
#ifndef INCR_ANALYZE_FINGERPRINT_H
#define INCR_ANALYZE_FINGERPRINT_H

#include "analyze/query.h"

/* As query_fingerprint, with one column of the result or, for NULL, with none. */
extern char *fingerprint_of_column(const ModelQuery *query, const char *name);

/*
 * Of the query and the objects that it uses, as the catalogs hold them.  No deparser has a part in
 * it, so it outlasts a minor update of the server.  It also differs for much that changes no
 * result, such as a comment in the text or a restore.
 */
extern uint64 fingerprint_as_stored(const ModelQuery *query);

/* value_hash.c: of how a column's value is computed, whichever rows are selected. */
extern uint64 fingerprint_of_value(const ModelQuery *query, const char *name);

/* stored_view.c: the query that a view or a materialized view holds, with no columns described. */
extern ModelQuery *query_of_view(Oid relid);

#endif
