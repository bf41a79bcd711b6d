/* app/recordings/foreign_text.h: other tools' text, some of whose lines would pass for collapsed stacks. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* True, with the format's name and the way to convert it in `err`, if the text starts as one of those. */
bool foreign_text_find(struct slice text, struct error *err);
