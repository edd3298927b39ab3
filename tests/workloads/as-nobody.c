// SPDX-License-Identifier: GPL-2.0
/* as-nobody MASK COMMAND...: runs the command as user 65534, with the capabilities in the mask. */
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

static int become_nobody(unsigned long long mask)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = {
		{ mask, mask, mask },
		{ mask >> 32, mask >> 32, mask >> 32 },
	};

	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY) ||
	    syscall(SYS_capset, &header, sets))
		return -1;
	for (int capability = 0; capability < 64; capability++) {
		if ((mask >> capability & 1) &&
		    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0))
			return -1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc > 2 && !become_nobody(strtoull(argv[1], NULL, 0)))
		execvp(argv[2], argv + 2);
	perror("as-nobody");
	return 127;
}
