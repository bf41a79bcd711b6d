/* app/recordings/scratch_store.h: loads recordings and their spans into a temporary store, so that a command
 * can ask them many questions with little memory. The file is deleted as soon as it is open for reading, and
 * also if a signal ends the command before that. Main thread only.
 *
 * Each input is one JVM. It is of the service whose spans its samples link to, unless --resource names one.
 */
#pragma once

#include "app/recordings/file_dataset.h"
#include "store/read/reader.h"

/* It opens and reads the dataset. `service` is for inputs whose service is not known. NULL on failure. */
struct store_reader *scratch_store_load(struct file_dataset *files, struct slice service, struct error *err);

/* The same for a command that opens the store again and again. It gives the path, and the file stays until it
 * is removed. */
const char *scratch_store_make(struct file_dataset *files, struct slice service, struct error *err);
void scratch_store_remove(void);
