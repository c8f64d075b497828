/* SPDX-License-Identifier: MIT */
/* The command `doctor`, and how its checks report what they find. */
#ifndef OVPNCTL_DOCTOR_DOCTOR_H
#define OVPNCTL_DOCTOR_DOCTOR_H

#include "libovpn/json.h"

#include "core/args.h"
#include "core/ctl.h"

enum status { STATUS_OK, STATUS_WARNING, STATUS_ERROR };

struct finding {
	const char *check;
	const char *subject;	/* or NULL */
	enum status status;
	const char *advice;	/* or NULL */
};

struct doctor {
	struct ctl *ctl;
	json_object *checks;	/* NULL unless the output is JSON */
	bool failed;
};

int cmd_doctor(struct ctl *ctl, const struct args *args);

ctl_printf(3)
void doctor_report(struct doctor *doctor, struct finding finding, const char *format, ...);
void doctor_check_servers(struct doctor *doctor, const struct args *args);

#endif /* OVPNCTL_DOCTOR_DOCTOR_H */
