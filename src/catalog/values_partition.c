/*
 * values_partition.c
 *	  Reading the options that say how a table is partitioned.
 */
#include "postgres.h"

#include "catalog/values.h"

char *
read_partition_by(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}
