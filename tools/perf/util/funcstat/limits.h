/* SPDX-License-Identifier: GPL-2.0 */
/* What one run can hold. Asking for more is refused before the command starts. */
#ifndef FST_LIMITS_H
#define FST_LIMITS_H

#define FST_MAX_FUNCTIONS 4096
#define FST_MAX_PAIRS 16
#define FST_MAX_EVENTS 48
#define FST_MAX_CGROUPS 16

#endif
