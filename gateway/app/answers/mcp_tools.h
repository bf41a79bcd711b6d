/* app/answers/mcp_tools.h: the tools that `profgate mcp` offers. Each opens the store anew, and only reads
 * it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <json.h>

struct mcp_store {
    const char *path;
    struct slice tenant;
};

void mcp_tools_list(struct buffer *out); /* The member `tools` of a JSON object. */
bool mcp_tool_exists(const char *name);

/* The tool must exist. `arguments` may be NULL. The answer is text. */
bool mcp_tool_call(const struct mcp_store *store, const char *name, struct json_object *arguments,
                   struct buffer *answer, struct error *err);
