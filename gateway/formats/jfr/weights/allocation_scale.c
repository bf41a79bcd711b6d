/* Before Java 25, the JVM's heap sampler picks too many objects. Our agent states by how much, from the bytes
 * that the JVM counted for its threads. */
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

#define PERMILLE 1000

void weigh_picked_allocations(struct event_reader *reader) {
    int64_t permille = reader->stated.allocation_permille;
    struct profile *profile = permille > 0 ? sampled_profile(reader, PROFILE_ALLOC_IN_TLAB) : NULL;
    if (!profile) return;
    double scale = (double)permille / PERMILLE;
    VECTOR_EACH(sample, &profile->samples) sample->value = clamp_to_integer((double)sample->value * scale);
}
