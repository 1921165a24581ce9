/*
 * duration.h
 *	  Finding the lengths of time that the server would read otherwise than their writer may mean.
 */
#ifndef INCR_UTIL_DURATION_H
#define INCR_UTIL_DURATION_H

/* For fewest_minutes, where any number before an "m" could be months. */
#define MINUTES_IN_WORDS PG_INT32_MAX

/*
 * Why the text of an interval is ambiguous, as a sentence; NULL if it is not, or is no interval.
 * A number from fewest_minutes up may stand alone with a small "m".  It needs no transaction.
 */
extern const char *duration_ambiguity(const char *text, int fewest_minutes);

#endif
