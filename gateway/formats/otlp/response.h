/* formats/otlp/response.h: what an OTLP server answers, in protobuf. The response is alike for all signals.
 * The writer appends. The reader gives false on bad bytes, and its message borrows from them. */
#pragma once

#include "base/buffer.h"

/* Writes nothing for a full success: no count and no message. */
void otlp_response_write(struct buffer *out, int64_t rejected, struct slice message);
bool otlp_response_read(struct slice response, int64_t *rejected, struct slice *message);
