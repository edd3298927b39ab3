/* SPDX-License-Identifier: GPL-2.0 */
/* The commands of --control. perf's own reader acknowledges them before we could act on them. */
#ifndef FST_GLUE_STAT_CONTROL_H
#define FST_GLUE_STAT_CONTROL_H

enum fst_control_command {
	FST_CONTROL_NONE, /* no command has arrived */
	FST_CONTROL_ENABLE,
	FST_CONTROL_DISABLE,
	FST_CONTROL_EVLIST,
	FST_CONTROL_OTHER, /* needs nothing but its acknowledgement */
};

struct fst_control {
	int fd; /* -1 without --control, and after its end */
	int ack_fd;
};

int fst_control__init(struct fst_control *control, int fd, int ack_fd);
/* Call when the descriptor is readable. */
enum fst_control_command fst_control__read(struct fst_control *control);
void fst_control__acknowledge(struct fst_control *control);

#endif
