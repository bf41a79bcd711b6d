/* exporters/otlp/resource_limits.h: Pyroscope makes a label of every attribute of a profile's resource and
 * samples, and refuses a profile with more than 30 labels, or with a value of more than 2,048 bytes.
 * Behind a Collector it cannot read the resource's keys. It then passes over strings, but makes a label with
 * no name of an integer, such as process.pid, and refuses the profile. So integers go as strings. */
#pragma once

#include "pipeline/api/message.h"

/* Gives a new reference to the message's resource, or a copy that fits those limits. What it leaves out is
 * logged under `source`. The message has profiles and a resource. NULL when memory runs out. */
struct resource *resource_within_label_limits(const char *source, const struct message *message);
