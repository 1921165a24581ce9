/*
 * pace.h
 *	  How long a model's runs have been taking.
 */
#ifndef INCR_PACE_H
#define INCR_PACE_H

#include "catalog/history.h"

#define pace_is_within history_was_quick

#endif
