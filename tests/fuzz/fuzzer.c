/* libFuzzer's entry points. FUZZ_TARGET names the target, and its seeds are written to the folder FUZZ_SEEDS.
 * With no target, it lists them all. */
#include "targets.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *chosen;

static void write_seed(struct seeds *seeds, struct slice bytes) {
    const char *folder = getenv("FUZZ_SEEDS");
    if (!folder) return;
    struct buffer path = {0};
    struct error err;
    buffer_printf(&path, "%s/seed-%zu", folder, seeds->count++);
    if (!file_replace(buffer_terminate(&path), bytes, 0644, &err)) {
        fprintf(stderr, "%s\n", err.text);
        exit(EXIT_FAILURE);
    }
    buffer_free(&path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; (chosen = target_at(i)) && !(name && strcmp(chosen->name, name) == 0); i++)
        if (!name) puts(chosen->name);
    if (!chosen && name)
        fprintf(stderr, "there is no target %s; run this without FUZZ_TARGET for a list\n", name);
    if (!chosen) exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    chosen->seed(&(struct seeds){.add = write_seed, .target = chosen});
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    chosen->run(slice_from(data, size));
    return 0;
}
