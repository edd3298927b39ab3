// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "funcstat/base/setxid.h"

#define SIGSETXID 33

void fst_setxid_action__swap(const struct fst_setxid_action *set, struct fst_setxid_action *old)
{
	syscall(SYS_rt_sigaction, SIGSETXID, set, old, _NSIG / 8);
}
