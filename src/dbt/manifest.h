/*
 * manifest.h
 *	  The nodes of dbt's manifest.json.
 */
#ifndef INCR_DBT_MANIFEST_H
#define INCR_DBT_MANIFEST_H

#include "nodes/primnodes.h"

#include "util/json.h"

/* A model, snapshot, seed, source, test or project hook.  A text that it lacks is empty. */
typedef struct DbtNode
{
	const char *id;
	const char *kind;
	const char *relation; /* as dbt writes it into SQL, with the database */
	JsonbValue *json;
	JsonbValue *config;
	List *parents;			 /* of DbtNode */
	List *tests;			 /* of DbtNode */
	struct DbtNode *subject; /* of a test: the node that it is about, if there is just one */
	bool placed;

	/* Set by the import. */
	Oid relid;		 /* of the model that it became */
	bool is_skipped; /* dbt builds it, and no model here does or will */
} DbtNode;

typedef struct Manifest
{
	DbtNode *nodes; /* by id */
	int count;
	List *order; /* of DbtNode: each after its parents */
	JsonbValue *macros;
	const char *generated_at;
} Manifest;

/* Raises an error, which names the argument, unless it is a manifest for PostgreSQL. */
extern Manifest *manifest_read(Jsonb *document, const char *argument);
extern DbtNode *manifest_find(const Manifest *manifest, const char *id); /* or NULL */

/* A scalar member of an object, which may be NULL; empty if there is none. */
extern const char *manifest_text(const JsonbValue *object, const char *key);
extern bool manifest_says(const JsonbValue *object, const char *key, const char *text);

/* The same, for a member that dbt may leave null when it has its default. */
extern const char *manifest_text_or(const JsonbValue *object, const char *key,
									const char *fallback);

/* A member, unless it is missing, null or empty. */
extern JsonbValue *manifest_value(const JsonbValue *object, const char *key);

extern bool node_is(const DbtNode *node, const char *kind);
extern bool node_is_ephemeral(const DbtNode *node);
extern bool node_is_disabled(const DbtNode *node);
extern bool node_is_named(const DbtNode *node, const char *name); /* in ref() or source() */

/* A list of the node, and of the ephemeral ones whose code dbt has written into its own. */
extern List *node_with_inlined(const DbtNode *node);

/* The DbtNode whose relations it reads, itself or through ephemeral ones. */
extern List *node_inputs(const DbtNode *node);

/* Its relation without the database: as SQL text, or parsed. */
extern const char *node_relation_text(const DbtNode *node);
extern RangeVar *node_relation(const DbtNode *node);

#endif
