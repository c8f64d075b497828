// SPDX-License-Identifier: MIT
/* The commands of the ctl socket that drain a server. Each answers with the drain's state. */
#include <errno.h>

#include "manage/ctl_socket.h"
#include "server/drain.h"

void ctl_drain_state(struct ctl_session *session)
{
	struct drain_state state = drain_state(daemon_client_list(session->socket->daemon));
	json_object *result = json_object_new_object();

	ovpn_json_bool(result, "draining", state.draining);
	ovpn_json_uint(result, "rate", state.rate);
	ovpn_json_uint(result, "moved", state.moved);
	ovpn_json_uint(result, "remaining", state.remaining);
	ovpn_json_bool(result, "keeps_logins", state.keeps_logins);
	ctl_succeed(session, result);
}

void ctl_drain(struct ctl_session *session)
{
	uint64_t rate = ovpn_json_get_uint(session->request, "rate");

	if (drain_start(daemon_client_list(session->socket->daemon), MIN(rate, OVPN_MAX_PEERS)))
		ctl_drain_state(session);
	else
		ctl_refuse(session, ENOMEM, "openvpnd is out of memory");
}

void ctl_undrain(struct ctl_session *session)
{
	drain_cancel(daemon_client_list(session->socket->daemon));
	ctl_drain_state(session);
}
