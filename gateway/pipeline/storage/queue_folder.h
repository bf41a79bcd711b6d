/* pipeline/storage/queue_folder.h: the folder around a queue file: its lock, its damaged files and its
 * reserve of space.
 */
#pragma once

#include "pipeline/storage/queue_file.h"

/* Gives a descriptor that holds the lock until it is closed, or -1. It waits for another holder up to
 * `wait_ns`. */
int queue_folder_lock(const char *folder, int64_t wait_ns, struct error *err);

/* A damaged file is set aside and logged under `source`, and what can be read of it goes into a new one. */
struct queue_file *queue_folder_open_file(const char *folder, const char *source, struct error *err);

/* Deleting records takes space too. A file of no other use holds some, to be given up when the disk is full.
 */
bool queue_folder_reserve(int folder_fd, size_t size, struct error *err);
void queue_folder_give_up_reserve(int folder_fd);
