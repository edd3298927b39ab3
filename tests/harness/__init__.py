# SPDX-License-Identifier: GPL-2.0
"""Runs one test on the host or in a guest. Documentation/testing.md shows how to write one."""

from .machine import Machine, Process, Result
from .report import Block, Report, Row
from .workloads import ROOT, WORKLOADS

__all__ = ["ROOT", "WORKLOADS", "Block", "Machine", "Process", "Report", "Result", "Row"]
