#include "rig.h"

struct rig rig_open(const struct component_type *type, const char *yaml) {
    struct error err;
    struct rig rig = {.component = component_open(type, yaml, type->signals, &err), .ops = type->processor};
    assert_ok(rig.component, &err);
    if (rig.ops->shard_new) rig.shard = rig.ops->shard_new(rig.component);
    return rig;
}

static void assert_balanced(const struct rig *rig) {
    struct holdings held = rig->ops->holdings(rig->shard);
    uint64_t accounted = 0;
    VECTOR_EACH(message, &rig->output.messages) accounted += message_items(message);
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++)
        accounted += held.items[kind] + rig->component->flows[kind][FLOW_MERGED] +
                     rig->component->flows[kind][FLOW_DROPPED];
    assert_int_equal(accounted, rig->items_in);
}

void rig_feed(struct rig *rig, struct message message, int64_t now_ns) {
    struct error err;
    rig->items_in += message_items(&message);
    if (rig->shard) {
        assert_ok(rig->ops->consume(rig->shard, &message, now_ns, &rig->output, &err), &err);
        assert_int_equal(message.payload, PAYLOAD_NONE);
        assert_balanced(rig);
    } else {
        assert_ok(rig->ops->process(rig->component, &message, &err), &err);
        if (message.payload) processor_emit(&rig->output, &message);
    }
}

struct message *rig_output(struct rig *rig, size_t position, size_t of_how_many) {
    assert_int_equal(rig->output.messages.count, of_how_many);
    return &rig->output.messages.items[position];
}

void rig_close(struct rig *rig) {
    if (rig->shard) {
        rig->ops->flush(rig->shard, 0, &rig->output);
        assert_balanced(rig);
        assert_int_equal(rig->ops->holdings(rig->shard).bytes, 0);
        rig->ops->shard_free(rig->shard);
    }
    processor_output_free(&rig->output);
    component_close(rig->component);
}

void assert_refused(const struct component_type *type, const char *yaml, const char *cause) {
    struct error err;
    if (component_open(type, yaml, type->signals, &err)) fail_msg("accepted: %s", yaml);
    assert_contains(err.text, cause);
}
