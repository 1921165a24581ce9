/*
 * values_storage.c
 *	  Reading the options that say how a model's relation is stored, shared and kept fresh.
 */
#include "postgres.h"

#include "catalog/values.h"

char *
read_text(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}

char *
read_labels(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}

char *
read_column_comments(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}

char *
read_grants(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}

char *
read_storage_parameters(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}

char *
read_configuration_policy(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}

char *
read_refresh_interval(const Option *option, JsonbValue *value, const char *zone)
{
	value_reject(option, value, "The option is not supported.");
}
