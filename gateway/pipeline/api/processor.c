#include "pipeline/api/processor.h"

void processor_emit(struct processor_output *output, struct message *message) {
    if (VECTOR_PUSH(&output->messages, *message)) {
        *message = (struct message){0};
        return;
    }
    output->lost[message_item_kind(message)] += message_items(message);
    message_release(message);
}

void processor_output_free(struct processor_output *output) {
    VECTOR_EACH(message, &output->messages) message_release(message);
    VECTOR_FREE(&output->messages);
    VECTOR_EACH(message, &output->rerouted) message_release(message);
    VECTOR_FREE(&output->rerouted);
    *output = (struct processor_output){0};
}
