/* store/salvage/salvage.h: copies the rows that can still be read from a damaged store into a new one.
 * It works in steps of one transaction each. After a failure or a crash, start again with a new salvage: rows
 * that are there already are passed over. One thread at a time. */
#pragma once

#include "sqlite/database.h"

struct store_salvage;

/* `into` is borrowed. NULL on failure, with ERROR_RETRYABLE if another writer is at work on the file. */
struct store_salvage *salvage_open(const char *damaged_path, struct database *into, struct error *err);
void salvage_close(struct store_salvage *salvage); /* Accepts NULL. */

/* Copies about `bytes`, inside the caller's transaction. */
bool salvage_copy(struct store_salvage *salvage, int64_t bytes, bool *is_done, struct error *err);

/* Gives the disk back the damaged file's pages whose rows were copied. The copies must be durable. */
bool salvage_release_pages(struct store_salvage *salvage, struct error *err);
