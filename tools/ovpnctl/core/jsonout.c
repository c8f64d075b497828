// SPDX-License-Identifier: MIT
/* Builds and prints the output of --json. */
#include <string.h>

#include "core/jsonout.h"
#include "core/text.h"

json_object *jsonout_outcome(bool ok)
{
	json_object *object = json_object_new_object();

	ovpn_json_bool(object, "ok", ok);
	return object;
}

static void add_packet(json_object *object, const uint8_t *packet, size_t len)
{
	static char hex[2 * UINT16_MAX + 1];	/* as long as any attribute */

	text_to_hex(packet, len, hex);
	ovpn_json_uint(object, "opcode", packet[0] >> 3);
	ovpn_json_uint(object, "key_id", packet[0] & OVPN_MAX_KEY_ID);
	ovpn_json_uint(object, "length", len);
	ovpn_json_string(object, "hex", hex);
}

json_object *jsonout_notification(const struct ovpn_notification *notice,
				  const char *device)
{
	json_object *object = ovpn_json_notification(notice, device);

	if (notice->packet)
		add_packet(object, notice->packet, notice->packet_len);
	return object;
}

static const char *serialize(json_object *object)
{
	return json_object_to_json_string_ext(object,
					      JSON_C_TO_STRING_NOSLASHESCAPE);
}

void jsonout_print(json_object *object)
{
	fputs(serialize(object), stdout);
	json_object_put(object);
}

void jsonout_print_line(struct ctl *ctl, json_object *object)
{
	jsonout_print(object);
	putchar('\n');
	ctl->printed = true;
}

void jsonout_print_open(json_object *object, const char *key)
{
	const char *text;

	json_object_object_add(object, key, json_object_new_array());
	text = serialize(object);
	fwrite(text, 1, strlen(text) - strlen("]}"), stdout);
	json_object_put(object);
}
