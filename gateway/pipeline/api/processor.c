#include "pipeline/api/processor.h"

void outlet_emit(struct outlet *outlet, struct message *message) {
    if (VECTOR_PUSH(&outlet->messages, *message)) {
        *message = (struct message){0};
        return;
    }
    outlet->lost[message_item_kind(message)] += message_items(message);
    message_release(message);
}

void outlet_free(struct outlet *outlet) {
    VECTOR_EACH(message, &outlet->messages) message_release(message);
    VECTOR_FREE(&outlet->messages);
    *outlet = (struct outlet){0};
}
