/*
 * tests.h
 *	  The option tests.
 */
#ifndef INCR_CATALOG_OPTIONS_TESTS_H
#define INCR_CATALOG_OPTIONS_TESTS_H

#include "catalog/model.h"
#include "catalog/options/parse.h"

typedef enum TestKind
{
	TEST_NOT_NULL,
	TEST_UNIQUE,
	TEST_ACCEPTED_VALUES,
	TEST_RELATIONSHIPS,
	TEST_ROW_COUNT,
	TEST_FRESHNESS,
	TEST_SQL,
} TestKind;

typedef struct DataTest
{
	TestKind kind;
	char *name;	  /* unique in its model */
	char *source; /* its canonical JSON */
	bool warns;	  /* its severity is warn */
	char *where;  /* SQL, or NULL */
	int64 tolerated_rows;
	double tolerated_share;

	/* Names are unquoted. */
	List *columns; /* what it tests; for freshness, NIL means the model's own time */
	List *values;  /* accepted_values: as text */
	char *to;	   /* relationships: a relation, as typed ... */
	List *fields;  /* ... and its columns */
	int64 min;	   /* row_count */
	int64 max;	   /* row_count; -1 for none */
	char *age;	   /* freshness: an interval */
	char *sql;
} DataTest;

extern OptionReader read_tests;

extern List *data_tests_of(const Model *model); /* of DataTest */
extern const char *data_test_severity(const DataTest *test);
extern bool data_test_tolerates(const DataTest *test, int64 failures, int64 rows);

/* Whether two definitions have the same tests. */
extern bool data_tests_equal(const Model *a, const Model *b);

#endif
