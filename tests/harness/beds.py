# SPDX-License-Identifier: GPL-2.0
"""The machines that tests run on, and the tags that the `on` and `needs` markers select by."""

import os
from dataclasses import dataclass

from .workloads import HOST_ARCH


@dataclass(frozen=True)
class Bed:
    name: str
    arch: str
    kernel: str | None
    features: str
    boot_options: str = ""

    @property
    def tags(self):
        tags = {self.name, self.arch, *self.features.split()}
        if self.kernel:
            tags |= {"guest", self.kernel, "kprobes"}
        if self.arch == "x86_64":
            tags.add("x86")
        if self.arch == HOST_ARCH:
            tags.add("native")
        return tags


# The host claims no kprobes or PMU even where it has them, so every host runs the same tests.
BEDS = {
    bed.name: bed
    for bed in (
        Bed("host", HOST_ARCH, None, "smp" if len(os.sched_getaffinity(0)) > 1 else ""),
        Bed("x86-6.1", "x86_64", "6.1", "smp fentry"),
        Bed("x86-6.12", "x86_64", "6.12", "smp fentry kprobe-multi scoped"),
        Bed(
            "x86-newest",
            "x86_64",
            "newest",
            "smp fentry kprobe-multi scoped preempt",
            "preempt=full",
        ),
        Bed("x86-rt", "x86_64", "rt", "smp fentry kprobe-multi scoped preempt", "preempt=full"),
        Bed("arm64-6.1", "arm64", "6.1", "pmu"),
        Bed("arm64-6.12", "arm64", "6.12", "pmu fentry scoped"),
        # Debian builds this one for lazy preemption only.
        Bed("arm64-newest", "arm64", "newest", "pmu fentry kprobe-multi scoped preempt"),
        Bed("arm64-rt", "arm64", "rt", "pmu fentry kprobe-multi scoped preempt"),
    )
}
ALL_TAGS = set().union(*(bed.tags for bed in BEDS.values()))
