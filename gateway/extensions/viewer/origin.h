/* extensions/viewer/origin.h: keeps other web sites from using a visitor's browser to reach the viewer. */
#pragma once

#include "net/server/request.h"
#include "settings/setting.h"

/* `allowed_hosts` are patterns. `endpoint` is the viewer's own, whose host is allowed too. */
bool origin_check(const struct request *request, const char *endpoint,
                  const struct setting_strings *allowed_hosts, struct error *err);
