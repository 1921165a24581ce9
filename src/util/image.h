/*
 * image.h
 *	  Comparing and hashing values of any type, with no need for an equality operator.
 */
#ifndef INCR_UTIL_IMAGE_H
#define INCR_UTIL_IMAGE_H

#include "catalog/pg_attribute.h"

typedef enum ImageRule
{
	IMAGE_AS_PRINTED, /* values differ if their text does, as that of 1.0 and 1.00 */
	IMAGE_BY_NUMBER,  /* the same, but equal numbers never differ, also inside other values */
} ImageRule;

/* Whether values of a type are equal only if their bytes are. */
extern bool image_is_binary(Oid type, ImageRule rule);

/* Neither takes a NULL.  Equal values have the same hash. */
extern bool image_equal(Datum a, Datum b, Form_pg_attribute column, ImageRule rule);
extern uint64 image_hash(Datum value, Form_pg_attribute column, ImageRule rule, uint64 seed);

#endif
