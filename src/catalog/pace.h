/*
 * pace.h
 *	  How long a model's runs have been taking.
 */
#ifndef INCR_PACE_H
#define INCR_PACE_H

/* Whether its last run went well, and the last that had work, among recent ones, was this quick. */
extern bool pace_is_within(int32 identity, int milliseconds);

#endif
