# SPDX-License-Identifier: GPL-2.0
"""Fetches and builds what the project stands on: perf, sysroots and guest kernels."""
