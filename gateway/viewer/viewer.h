/* viewer/viewer.h: the web pages, built from src/ and compiled in. Static bytes; any thread may call. */
#pragma once

#include "base/slice.h"

struct slice viewer_page(void); /* The template that html_write() fills. */

struct slice viewer_app(void);       /* What the viewer extension serves. */
const char *viewer_app_policy(void); /* The directives that allow its script and its style, and no other. */
