// SPDX-License-Identifier: GPL-2.0
/* Waits for so many interrupts of the real-time clock, and prints how many the kernel counted. */
#include <fcntl.h>
#include <linux/rtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static long clock_interrupts(void)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char line[1024];
	long sum = 0;

	while (fgets(line, sizeof(line), file)) {
		char *at = strstr(line, "rtc") ? strchr(line, ':') + 1 : NULL, *end;

		for (; at; at = end == at ? NULL : end)
			sum += strtol(at, &end, 10);
	}
	fclose(file);
	return sum;
}

int main(int argc, char **argv)
{
	int clock = open("/dev/rtc0", O_RDONLY);
	long before = clock_interrupts();
	unsigned long event;

	if (argc < 2 || ioctl(clock, RTC_UIE_ON, 0))
		return 1;
	while (clock_interrupts() - before < atoi(argv[1])) {
		if (read(clock, &event, sizeof(event)) < 0)
			return 1;
	}
	ioctl(clock, RTC_UIE_OFF, 0);
	printf("%ld\n", clock_interrupts() - before);
	return 0;
}
