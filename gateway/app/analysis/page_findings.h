/* app/analysis/page_findings.h: the findings on the page that `convert` writes. Main thread only. */
#pragma once

#include "app/recordings/file_dataset.h"

/* Gives an empty buffer what `profgate explain --json` says of the inputs, between the times that `files` was
 * read with. Findings need more than a page holds, so it reads the inputs again. If it cannot, `error` says
 * why. */
void page_findings_write(const struct file_dataset *files, struct buffer *out);
