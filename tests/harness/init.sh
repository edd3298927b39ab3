#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# A guest's first process. It stays, to reap orphans.

/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/bin HOME=/root LC_ALL=C
mkdir -p /proc /sys /dev /tmp /root /run /etc
chmod 1777 /tmp
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' > /etc/passwd
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
mount -t securityfs securityfs /sys/kernel/security
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
for module in /boot-modules/*.ko; do
	[ ! -e "$module" ] || insmod "$module"
done
ip link set lo up

# The kernel settles on its clock about a second after boot, and patches ask which it is.
while grep -q early /sys/devices/system/clocksource/clocksource0/current_clocksource; do
	usleep 20000
done

until [ -e /dev/vport0p1 ]; do usleep 1000; done
/agent /dev/vport0p1
