/*
 * aspect.h
 *	  The parts of a definition that can change one without the other.
 */
#ifndef INCR_CATALOG_OPTIONS_ASPECT_H
#define INCR_CATALOG_OPTIONS_ASPECT_H

/*
 * An option with no aspect leaves the stored rows as they are.  It steers runs, or is
 * configuration, such as an index, which each run compares with the relation itself.
 */
typedef enum Aspect
{
	ASPECT_STRATEGY = 1 << 0,
	ASPECT_ROWS = 1 << 1,		  /* which rows the query gives */
	ASPECT_EXPRESSIONS = 1 << 2,  /* how a column that it had before is computed */
	ASPECT_SELECT_LIST = 1 << 3,  /* which columns it has */
	ASPECT_OBJECTS = 1 << 4,	  /* types, and other objects that its text only names */
	ASPECT_VARS = 1 << 5,		  /* those given to one run */
	ASPECT_KEY = 1 << 6,		  /* what identifies a row or a slice */
	ASPECT_BATCHES = 1 << 7,	  /* how time is cut */
	ASPECT_PARTITIONING = 1 << 8, /* which relation a row is stored in */
	ASPECT_WRITING = 1 << 9,	  /* how a history finds and writes its new rows */
	ASPECT_BEGIN = 1 << 10,		  /* where its batches start */

	/* Found by comparing with the relation. */
	ASPECT_COLUMNS = 1 << 11,  /* in a way that on_schema_change does not pass over */
	ASPECT_RELATION = 1 << 12, /* its kind or its partitioning */
	ASPECT_NAMES = 1 << 13,	   /* a view reads other objects than the query's names mean */

	/* Another release of the server made the hashes, and the objects beneath may have changed. */
	ASPECT_SERVER = 1 << 14,
} Aspect;

/* Sets of aspects. */
typedef uint32 Aspects;

/* Those that on_definition_change and on_configuration_change decide about. */
#define ASPECTS_OF_LOGIC (ASPECT_ROWS | ASPECT_EXPRESSIONS)
#define ASPECTS_OF_LAYOUT (ASPECT_KEY | ASPECT_BATCHES | ASPECT_PARTITIONING)

#endif
