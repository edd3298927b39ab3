/* SPDX-License-Identifier: GPL-2.0 */
/* Messages to the user. The stages only format them; the glue decides where they go. */
#ifndef FST_LOG_H
#define FST_LOG_H

enum fst_log_level {
	FST_LOG_ERROR,
	FST_LOG_NOTICE,
	FST_LOG_VERBOSE, /* -v */
	FST_LOG_DEBUG, /* -vv */
};

/* The text has no final newline, and is safe to print on a terminal. */
typedef void (*fst_log_sink)(enum fst_log_level level, const char *text);

/* The default sink, which NULL restores, prints errors and notices on standard error. */
void fst_log__set_sink(fst_log_sink sink);

/* For a thread that targets wait for: a full pipe or a stopped terminal must not block it. */
void fst_log__never_block(void);

__attribute__((format(printf, 2, 3))) void fst_log(enum fst_log_level level, const char *fmt, ...);

/* Whoever knows the cause reports it, once; callers only pass the negative errno up. */
#define fst_error(err, ...) (fst_log(FST_LOG_ERROR, __VA_ARGS__), (err))
#define fst_notice(...) fst_log(FST_LOG_NOTICE, __VA_ARGS__)
#define fst_verbose(...) fst_log(FST_LOG_VERBOSE, __VA_ARGS__)
#define fst_debug(...) fst_log(FST_LOG_DEBUG, __VA_ARGS__)

#endif
