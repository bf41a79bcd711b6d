/* viewer/viewer.h: the web pages, built from src/ and compiled in. Static bytes; any thread may call. */
#pragma once

#include "base/slice.h"

struct slice viewer_page(void); /* The template that html_write() fills. */
