#include "sketch.h"

#include "formats/otlp/nesting.h"

#define RECORD(fields) "{'resourceLogs':[{'scopeLogs':[{'logRecords':[{" fields "}]}]}]}"
#define BODY(value) RECORD("'body':{" value "}")

static void every_spelling_that_senders_use_is_read(void **state) {
    (void)state;
    static const struct {
        const char *sent, *written;
    } cases[] = {
        {"\xef\xbb\xbf {\r\n\t} ", "{}"},
        {RECORD("'time_unix_nano':18446744073709551615"), RECORD("'timeUnixNano':'18446744073709551615'")},
        {RECORD("'timeUnixNano':1.7e18,'flags':'1'"),
         RECORD("'timeUnixNano':'1700000000000000000','flags':1")},
        {RECORD("'severityNumber':'SEVERITY_NUMBER_WARN2'"), RECORD("'severityNumber':14")},
        {RECORD("'spanId':'ABCDEFabcdef0123'"), RECORD("'spanId':'abcdefabcdef0123'")},
        {RECORD("'later':{'a':[1,{},'}',null,true]},'body':null,'attributes':[]"), RECORD("")},
        {BODY("'intValue':-9223372036854775808"), BODY("'intValue':'-9223372036854775808'")},
        {BODY("'intValue':0"), BODY("'intValue':'0'")},
        {BODY("'doubleValue':'-Infinity'"), BODY("'doubleValue':'-Infinity'")},
        {BODY("'doubleValue':0.30000000000000004"), BODY("'doubleValue':0.30000000000000004")},
        {BODY("'bytesValue':'-_8'"), BODY("'bytesValue':'+/8='")},
        {BODY("'stringValue':'\\ud83d\\ude00\\/\\n\\u0000\\''"),
         BODY("'stringValue':'\xf0\x9f\x98\x80/\\n\\u0000\\''")},
        {BODY("'stringValue':'\\ud83d!\xff'"), BODY("'stringValue':'\xef\xbf\xbd!\xef\xbf\xbd'")},
        {BODY("'intValue':1,'stringValue':'last'"), BODY("'stringValue':'last'")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer protobuf = sketch_protobuf(OTLP_LOGS_REQUEST, cases[i].sent);
        assert_json(OTLP_LOGS_REQUEST, buffer_slice(&protobuf), cases[i].written);
        buffer_free(&protobuf);
    }
}

static void bad_json_is_refused_with_its_place_and_cause(void **state) {
    (void)state;
    static const struct {
        const char *json, *cause;
    } cases[] = {
        {"", "at byte 0: the JSON ends too early"},
        {"[]", "expected an object"},
        {"{} {}", "at byte 3: more text follows"},
        {"{'resourceLogs':{}}", "at byte 16, in resourceLogs: expected an array"},
        {"{'resourceLogs':[{},]}", "expected an object"},
        {"{'a':tru}", "expected a number, a string, true or false"},
        {"{'a' 1}", "expected a colon"},
        {"{'a':'\\x'}", "unknown escape"},
        {"{'a':'\n'}", "control character"},
        {RECORD("'spanId':'AQIDBAUGBwg='"), "in spanId: expected hex digits"},
        {RECORD("'flags':4294967296"), "in flags: the number is out of range"},
        {RECORD("'timeUnixNano':-1"), "out of range"},
        {BODY("'intValue':1.5"), "expected a whole number"},
        {BODY("'intValue':'99999999999999999999'"), "expected a whole number"},
        {BODY("'bytesValue':'*'"), "expected base64"},
        {BODY("'boolValue':1"), "expected true or false"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer json = sketch_json(cases[i].json), out = {0};
        struct error err;
        if (otlp_from_json(OTLP_LOGS_REQUEST, buffer_slice(&json), &out, &err)) fail_msg("%s", cases[i].json);
        assert_contains(err.text, cases[i].cause);
        assert_true(err.kind == ERROR_INPUT && !out.size);
        buffer_free(&json);
        buffer_free(&out);
    }
}

static void json_nests_up_to_the_limit_under_unknown_keys_too(void **state) {
    (void)state;
    for (int depth = OTLP_DEFAULT_JSON_DEPTH; depth <= OTLP_DEFAULT_JSON_DEPTH + 1; depth++) {
        struct buffer json = {0}, out = {0};
        buffer_text(&json, "{\"later\":");
        for (int i = 1; i < depth; i++) buffer_byte(&json, '[');
        for (int i = 1; i < depth; i++) buffer_byte(&json, ']');
        buffer_byte(&json, '}');
        struct error err;
        bool ok = otlp_from_json(OTLP_TRACES_REQUEST, buffer_slice(&json), &out, &err);
        assert_true(depth == OTLP_DEFAULT_JSON_DEPTH ? ok : !ok && err.kind == ERROR_TOO_LARGE);
        buffer_free(&json);
        buffer_free(&out);
    }
}

static void scattered_protobuf_fields_come_out_together(void **state) {
    (void)state;
    /* A resource in two pieces, with a scope between them, and a schema URL given twice. */
    struct slice protobuf =
        SLICE("\x0a\x16\x0a\x05\x0a\x03\x0a\x01k\x12\x00\x1a\x01x\x0a\x05\x0a\x03\x0a\x01l\x1a\x01y");
    assert_json(OTLP_LOGS_REQUEST, protobuf,
                "{'resourceLogs':[{'resource':{'attributes':[{'key':'k'},{'key':'l'}]},'scopeLogs':[{}],'"
                "schemaUrl':'y'}]}");
}

static void the_signal_is_told_from_the_keys(void **state) {
    (void)state;
    enum otlp_message message;
    assert_true(otlp_json_sniff(SLICE("{\"x\":[],\"dictionary\":{"), &message) &&
                message == OTLP_PROFILES_REQUEST);
    assert_true(otlp_json_sniff(SLICE("{\"resource_spans\":["), &message) && message == OTLP_TRACES_REQUEST);
    assert_false(otlp_json_sniff(SLICE("{\"x\":{\"resourceSpans\":[]}}"), &message));
    assert_false(otlp_json_sniff(SLICE("main;work 3"), &message));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_that_senders_use_is_read),
        cmocka_unit_test(bad_json_is_refused_with_its_place_and_cause),
        cmocka_unit_test(json_nests_up_to_the_limit_under_unknown_keys_too),
        cmocka_unit_test(scattered_protobuf_fields_come_out_together),
        cmocka_unit_test(the_signal_is_told_from_the_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
