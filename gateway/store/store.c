#include "store/store.h"

#include <stdio.h>
#include <sys/stat.h>

struct store_path store_path_with(const char *path, const char *suffix) {
    struct store_path joined;
    snprintf(joined.text, sizeof joined.text, "%s%s", path, suffix);
    return joined;
}

int64_t store_file_size(const char *path, const char *suffix) {
    struct stat status;
    return stat(store_path_with(path, suffix).text, &status) ? 0 : status.st_size;
}
